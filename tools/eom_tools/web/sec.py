"""Access to the SEC's servers within its fair-access rules."""

import os
import re
from typing import Any

import httpx
from langchain_core.rate_limiters import InMemoryRateLimiter
from langchain_core.tools import ToolException

from eom_tools.web.errors import ServiceRefused, ServiceUnavailable
from eom_tools.web.service import call, payload
from eom_tools.web.transport import Request

# The SEC allows a user 10 requests a second in all, so every tool and thread shares this one limiter.
LIMITER = InMemoryRateLimiter(requests_per_second=8, check_every_n_seconds=0.02, max_bucket_size=1)
_ADVICE = "Set SEC_USER_AGENT to your own name and e-mail address, such as 'Ada Byron ada@example.com'."


class Sec:
    """Who is asking, and where. `user_agent` is your own name and e-mail, by default `SEC_USER_AGENT`."""

    def __init__(
        self,
        user_agent: str | None = None,
        *,
        search_url: str = "https://efts.sec.gov",
        data_url: str = "https://data.sec.gov",
        archives_url: str = "https://www.sec.gov",
        seconds: float = 60,
    ) -> None:
        self.headers = {"User-Agent": _declared(user_agent or os.environ.get("SEC_USER_AGENT", ""))}
        self.search_url = search_url.rstrip("/")
        self.data_url = data_url.rstrip("/")
        self._archives_url = archives_url.rstrip("/")
        self._seconds = seconds

    def serves(self, url: httpx.URL) -> bool:
        bases = (self.search_url, self.data_url, self._archives_url)
        return is_sec_host(url.host) or url.netloc in [httpx.URL(base).netloc for base in bases]

    def document_url(self, cik: str, accession: str, name: str) -> str:
        """Old filings name no main document; their link is to the whole submission."""
        folder = f"{self._archives_url}/Archives/edgar/data/{int(cik)}"
        return f"{folder}/{accession.replace('-', '')}/{name}" if name else f"{folder}/{accession}.txt"

    def get(self, url: str, expected: str, params: dict[str, str] | None = None) -> dict[str, Any]:
        request = Request(httpx.URL(url, params=params), self.headers)
        response = call(request, self._seconds, LIMITER)
        raise_if_blocked(response)
        if response.status_code == 404:
            raise ToolException(f"EDGAR has nothing at {request.url.path}. Check the arguments.")
        return payload(request, response, expected, _ADVICE)


def is_sec_host(host: str) -> bool:
    return f".{host.lower().rstrip('.')}".endswith(".sec.gov")


def raise_if_blocked(response: httpx.Response) -> None:
    """The SEC has two block pages, both sent as 403."""
    if response.status_code != 403:
        return
    if "Request Rate Threshold" in response.text:
        raise ServiceUnavailable("The SEC has blocked this address for its request rate. Wait 10 minutes.")
    if "Undeclared Automated Tool" in response.text:
        raise ServiceRefused(f"The SEC refused this User-Agent. {_ADVICE}")


def _declared(user_agent: str) -> str:
    words = user_agent.split()
    if len(words) < 2 or not re.search(r"\S@\S+\.\w", user_agent):
        raise ValueError(f"The SEC requires you to say who you are. {_ADVICE}")
    if not all(word.isascii() and word.isprintable() for word in words):
        raise ValueError("The SEC User-Agent is an HTTP header: write your name in plain ASCII letters.")
    return " ".join(words)
