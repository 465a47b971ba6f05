"""Loopback Tavily and SEC servers that replay recorded responses."""

import json
from pathlib import Path

from tests.servers.base import LoopbackServer, Response

TAVILY_KEY = "tvly-loopback-key"
_SEC_FILES = {
    "/submissions/CIK0000320193.json": "submissions.json",
    "/api/xbrl/companyconcept/CIK0000320193/dei/EntityCommonStockSharesOutstanding.json": ("companyconcept.json"),
    "/api/xbrl/companyfacts/CIK0001997711.json": "companyfacts.json",
}


class Site(LoopbackServer):
    """Serves `pages`, a dict from path to response. Responses put in `queued` go out first, in order."""

    def __init__(self, pages=None):
        super().__init__(self._respond)
        self.pages = pages or {}
        self.queued: list[Response | None] = []

    @property
    def host(self):
        return f"127.0.0.1:{self.port}"

    def _respond(self, request):
        return self.queued.pop(0) if self.queued else self._page(request)

    def _page(self, request):
        return self.pages.get(request.path, Response(b"Not found", 404, "text/plain"))


class TavilyServer(Site):
    """`recorded` is the folder of recorded responses. Every query gets the same results."""

    def __init__(self, recorded: Path):
        super().__init__()
        self.recording = json.loads((recorded / "tavily_search.json").read_bytes())

    def _page(self, request):
        if request.headers["Authorization"] != f"Bearer {TAVILY_KEY}":
            return Response.of({"detail": {"error": "Unauthorized: missing or invalid API key."}}, 401)
        results = self.recording["results"][: request.json()["max_results"]]
        return Response.of(self.recording | {"results": results})


class SecServer(Site):
    """All three SEC hosts in one. Only the recorded query, `maqc`, has hits; filings are under /Archives."""

    def __init__(self, recorded: Path):
        pages = {path: Response((recorded / name).read_bytes()) for path, name in _SEC_FILES.items()}
        for file in recorded.glob("*.html"):
            pages[f"/Archives/{file.name}"] = Response(file.read_bytes(), content_type="text/html")
        super().__init__(pages)
        self.hits = json.loads((recorded / "efts_search.json").read_bytes())["hits"]
        self._missing = Response((recorded / "submissions_404.xml").read_bytes(), 404, "application/xml")

    @property
    def urls(self):
        """Keyword arguments for `Sec`."""
        return dict.fromkeys(("search_url", "data_url", "archives_url"), self.origin)

    def _page(self, request):
        if request.path != "/LATEST/search-index":
            return self.pages.get(request.path, self._missing)
        if request.param("q") != "maqc":
            return Response.of({"hits": {"total": {"value": 0, "relation": "eq"}, "hits": []}})
        return Response.of({"hits": self.hits | {"hits": self.hits["hits"][int(request.param("from", 0)) :]}})
