"""Parsing a web page into the document store."""

import re
from collections.abc import Iterable

import httpx
from bs4.dammit import UnicodeDammit
from langchain_core.tools import BaseTool, ToolException

from eom_tools.web.documents import Documents, Key
from eom_tools.web.fetcher import Fetcher
from eom_tools.web.markup import page_text
from eom_tools.web.sec import Sec
from eom_tools.web.tooling import as_tool


def parse_page_tool(
    *,
    documents: Documents | None = None,
    sec: Sec | None = None,
    allow: Iterable[str] = (),
    max_bytes: int = 20_000_000,
    seconds: float = 60,
) -> BaseTool:
    """The tool `parse_html_page`. It stores into `documents`, by default those of the running graph.

    Pages on sec.gov need `sec`. Local and private addresses are refused, except each "host:port" in `allow`.
    """
    fetcher = Fetcher(sec, frozenset(host.lower() for host in allow), max_bytes, seconds)
    if not all(re.fullmatch(r"[^/]+:\d+", host) for host in fetcher.allow):
        raise ValueError("allow is a list of hosts with their ports, such as ['wiki.internal:443'].")

    def parse_html_page(url: str, key: Key) -> str:
        """Fetch a web page or SEC filing and store its text under a short `key`, for other tools to read.

        Returns the key and the length of the text, not the text.
        """
        store = documents or Documents.current()
        text = _text(fetcher.fetch(url))
        if not text.strip():
            raise ToolException("The page has no text. It may need JavaScript.")
        key = store.add(key, text)
        return f"Stored {len(text)} characters under the key {key!r}. Stored keys: {list(store.texts())}"

    return as_tool(parse_html_page)


def _text(response: httpx.Response) -> str:
    kind = response.headers.get("Content-Type", "text/html").partition(";")[0].strip().lower()
    if not (kind.startswith("text/") or kind.endswith(("xml", "json"))):
        raise ToolException(f"The page is {kind}. Only HTML and text can be read.")
    declared = [response.charset_encoding] if response.charset_encoding else []
    decoded = UnicodeDammit(response.content, declared, is_html=True, user_encodings=["utf-8"])
    text = (decoded.unicode_markup or "").replace("\0", "")  # Postgres stores cannot hold NUL
    return page_text(text) if "html" in kind else text
