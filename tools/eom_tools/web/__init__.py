"""Tools that search the web and the SEC's EDGAR, keep pages in a document store, and read from it."""

try:
    from eom_tools.web.documents import Documents
    from eom_tools.web.edgar import company_facts_tool, company_filings_tool, edgar_search_tool
    from eom_tools.web.errors import ServiceRefused, ServiceUnavailable
    from eom_tools.web.pages import parse_page_tool
    from eom_tools.web.retrieval import keyword_search_tool, retrieval_tool
    from eom_tools.web.sec import Sec
    from eom_tools.web.tavily import web_search_tool
except ModuleNotFoundError as error:
    raise ImportError(
        f"The web tools need the 'web' extra ({error.name} is missing): pip install 'langgraph-eom[web]'"
    ) from None

__all__ = [
    "Documents",
    "Sec",
    "ServiceRefused",
    "ServiceUnavailable",
    "company_facts_tool",
    "company_filings_tool",
    "edgar_search_tool",
    "keyword_search_tool",
    "parse_page_tool",
    "retrieval_tool",
    "web_search_tool",
]
