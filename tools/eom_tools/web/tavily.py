"""Web search by Tavily."""

import os
import re
from datetime import date
from typing import Annotated, Any

import httpx
from langchain_core.tools import BaseTool
from pydantic import Field, SecretStr

from eom_tools.web.dates import Day, clamped
from eom_tools.web.service import call, payload
from eom_tools.web.tooling import Query, as_tool, clipped, listing
from eom_tools.web.transport import Request

_SNIPPET_CHARACTERS = 1_500


def web_search_tool(
    *, as_of: date | None = None, base_url: str = "https://api.tavily.com", seconds: float = 60
) -> BaseTool:
    """The tool `web_search`, with the key in `TAVILY_API_KEY`. No date that it sends is after `as_of`."""
    key = SecretStr(os.environ.get("TAVILY_API_KEY", "").strip())
    if not re.fullmatch(r"[!-~]+", key.get_secret_value()):
        raise ValueError("Web search needs a Tavily key, and nothing else, in TAVILY_API_KEY.")
    url = httpx.URL(f"{base_url.rstrip('/')}/search")

    def web_search(
        search_query: Query,
        start_date: Day = None,
        end_date: Day = None,
        number_of_results: Annotated[int, Field(ge=1, le=20)] = 10,
    ) -> str:
        """Search the web. Returns each result's title, URL and a short extract."""
        dates = zip(("start_date", "end_date"), clamped(start_date, end_date, as_of), strict=True)
        query = {"query": search_query, "max_results": number_of_results}
        query |= {"search_depth": "fast", "chunks_per_source": 1}
        query |= {name: day.isoformat() for name, day in dates if day}
        results = _search(url, query, key, seconds)
        return listing([_summary(result) for result in results[:number_of_results]])

    return as_tool(web_search)


def _search(url: httpx.URL, query: dict[str, Any], key: SecretStr, seconds: float) -> Any:
    request = Request(url, {"Authorization": f"Bearer {key.get_secret_value()}"}, query)
    response = call(request, seconds)
    # A server or a gateway may quote the request back.
    body = response.content.replace(key.get_secret_value().encode(), b"[key]")
    response = httpx.Response(response.status_code, content=body)
    return payload(request, response, "results", "Check TAVILY_API_KEY and its plan's credits.")["results"]


def _summary(result: dict[str, Any]) -> dict[str, Any]:
    content = clipped(result.get("content") or "", _SNIPPET_CHARACTERS)
    return {"title": result.get("title"), "url": result["url"], "content": content}
