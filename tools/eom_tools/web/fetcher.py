"""Fetches a URL that a model chose."""

from dataclasses import dataclass

import httpx
from langchain_core.tools import ToolException

from eom_tools.web.sec import LIMITER, Sec, is_sec_host, raise_if_blocked
from eom_tools.web.service import Visit, unavailable
from eom_tools.web.transport import Request

_MAX_REDIRECTS = 5
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"User-Agent": "langgraph-eom", "Accept": "text/html, text/*;q=0.9, */*;q=0.5"}


@dataclass(frozen=True)
class Fetcher:
    sec: Sec | None
    allow: frozenset[str]
    max_bytes: int
    seconds: float

    def fetch(self, url: str) -> httpx.Response:
        try:
            return self._follow(httpx.URL(url.strip()))
        except (httpx.InvalidURL, UnicodeError):
            raise ToolException("That URL, or one that it redirects to, is not valid.") from None
        except TimeoutError:
            raise ToolException(f"The page took longer than the limit of {self.seconds:g} s.") from None

    def _follow(self, url: httpx.URL) -> httpx.Response:
        visit = Visit(self.seconds, self.max_bytes)
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._get(url, visit)
            if response.is_success:
                return response
            if not response.has_redirect_location:
                raise ToolException(f"{url} answered HTTP {response.status_code}.")
            url = url.join(response.headers["Location"])
        raise ToolException(f"The page redirects more than {_MAX_REDIRECTS} times.")

    def _get(self, url: httpx.URL, visit: Visit) -> httpx.Response:
        if self.sec is None and is_sec_host(url.host):
            raise ToolException("Refused: this tool was set up without the identity that the SEC requires.")
        if self.sec is None or not self.sec.serves(url):
            return visit.send(self._request(url, _HEADERS))
        request = self._request(url, _HEADERS | self.sec.headers)
        response = visit.send(request, LIMITER)
        raise_if_blocked(response)
        if response.is_server_error:
            raise unavailable(request, response)
        return response

    def _request(self, url: httpx.URL, headers: dict[str, str]) -> Request:
        if url.scheme not in _PORTS or not url.host or not 0 <= (url.port or 0) < 2**16:
            raise ToolException("Refused: give a full http:// or https:// URL.")
        allowed = f"{url.host}:{url.port or _PORTS[url.scheme]}" in self.allow
        return Request(url, headers, untrusted=True, public_only=not allowed)
