"""A loopback LangSmith for the real `langsmith.Client`."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_URL, uuid5

from langsmith import Client
from requests_toolbelt import MultipartDecoder

from tests.servers.base import LoopbackServer, Response

_CREATED = "2025-01-01T00:00:00+00:00"
_INFO = {
    "version": "0.16.0",
    "instance_flags": {"zstd_compression_enabled": False},
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        "size_limit": 100,
        "size_limit_bytes": 20_000_000,
        "scale_up_qsize_trigger": 1000,
        "scale_up_nthreads_limit": 16,
        "scale_down_nempty_trigger": 4,
    },
}
# The run fields that a query can ask to match, under their names in both versions of the API.
_RUN_FILTERS = {
    "session_id": ("session", "project_ids"),
    "id": ("id", "ids"),
    "trace_id": ("trace", "trace_id"),
    "parent_run_id": ("parent_run",),
    "reference_example_id": ("reference_example", "reference_examples"),
    "name": ("name",),
    "run_type": ("run_type",),
    "is_root": ("is_root",),
    "has_error": ("error", "has_error"),
}


class LangSmithServer(LoopbackServer):
    """Collects runs and feedback, and serves them back with projects and datasets.

    `runs` maps an id to the merged run, and `feedback` is a list. Set `latency` at any time to make it slow.
    Run queries return `page_size` runs at once, newest first; other lists page as the client asks.
    Of the filter language only `eq(name, "...")` is implemented: any other use is answered with 400.

        with LangSmithServer() as server:
            client = server.client()
            with tracing_context(enabled=True, client=client, project_name="demo"):
                graph.invoke(inputs)
            client.flush()
    """

    def __init__(self, latency=0.0, page_size=100):
        super().__init__(self._respond, latency)
        self.page_size = page_size
        self.runs: dict[str, dict] = {}
        self.feedback: list[dict] = []
        self.projects: list[dict] = []
        self.datasets: list[dict] = []
        self.examples: list[dict] = []
        self._lock = threading.Lock()

    @property
    def url(self):
        return self.origin

    @property
    def environment(self):
        """The variables that point a default `Client()` here."""
        return {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": "loopback-key"}

    def client(self, **kwargs):
        return Client(api_url=self.url, api_key="loopback-key", **kwargs)

    def add_project(self, name):
        """Returns the project's id. Tracing to a new name adds its project too."""
        project = {"id": _id("project", name), "name": name, "start_time": _CREATED}
        project |= {"tenant_id": _id("tenant"), "reference_dataset_id": None}
        if project not in self.projects:
            self.projects.append(project)
        return project["id"]

    def add_dataset(self, name, examples):
        """Takes dicts of `inputs`, `outputs` and `metadata`, and returns the dataset's id."""
        dataset = _id("dataset", name)
        self.datasets.append({"id": dataset, "name": name, "created_at": _CREATED})
        self.examples += [
            {"id": _id("example", name, i), "dataset_id": dataset, "created_at": _CREATED, **example}
            for i, example in enumerate(examples)
        ]
        return dataset

    def _respond(self, request):
        with self._lock:
            return self._route(request)

    def _route(self, request):
        match request.method, *request.path.removeprefix("/api/v1").strip("/").split("/"):
            case "GET", "info":
                return Response.of(_INFO)
            case "POST", "runs", "multipart":
                self._ingest(request)
            case ("POST", "runs") | ("PATCH", "runs", _):
                self._merge(request.json())
            case "POST", "feedback":
                self._add_feedback(request.json())
            case "POST", "runs", "query":
                return self._query(request.json(), _first_version_page)
            case "POST", "api", "v2", "runs", "query":
                yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
                return self._query({"min_start_time": yesterday} | request.json(), _second_version_page)
            case "POST", "sessions":
                self.add_project(name := request.json()["name"])
                return Response.of(next(project for project in self.projects if project["name"] == name))
            case "GET", "runs", run_id if run_id in self.runs:
                return Response.of(self._served(self.runs[run_id]))
            case "GET", "feedback":
                return _listing(request, self.feedback, run="run_id", key="key", session="session_id")
            case "GET", "examples":
                return _listing(request, self.examples, dataset="dataset_id", id="id")
            case "GET", ("sessions" | "datasets") as kind, *wanted:
                return _named(request, self.projects if kind == "sessions" else self.datasets, wanted)
            case _:
                return _not_found()
        return Response.of({}, 202)

    def _ingest(self, request):
        for part in MultipartDecoder(request.body, request.headers["Content-Type"]).parts:
            name = part.headers[b"Content-Disposition"].decode().split('"')[1]
            match name.split(".", 2):
                case "feedback", _:
                    self._add_feedback(json.loads(part.content))
                case "post" | "patch", _:
                    self._merge(json.loads(part.content))
                case "post" | "patch", run_id, field:
                    self._merge({"id": run_id, field: json.loads(part.content)})

    def _merge(self, fields):
        run = self.runs.setdefault(fields["id"], {})
        run.update({name: value for name, value in fields.items() if value is not None})
        if "session_name" in run and "session_id" not in run:
            run["session_id"] = self.add_project(run["session_name"])

    def _add_feedback(self, feedback):
        others = [item for item in self.feedback if item["id"] != feedback["id"]]
        self.feedback[:] = [*others, {"run_id": None, "trace_id": None} | feedback]

    def _served(self, run):
        scores = {}
        for item in self.feedback:
            if item["run_id"] == run["id"] and item.get("score") is not None:
                scores.setdefault(item["key"], []).append(item["score"])
        stats = {key: {"n": len(values), "avg": sum(values) / len(values)} for key, values in scores.items()}
        status = "error" if run.get("error") else "success" if "end_time" in run else "pending"
        derived = {"is_root": "parent_run_id" not in run, "has_error": status == "error", "status": status}
        return {"trace_id": run["id"]} | run | derived | {"feedback_stats": stats}

    def _query(self, query, page):
        if named := re.fullmatch(r'eq\(name, "(.*)"\)', query.get("filter") or ""):
            query = query | {"filter": None, "name": named[1]}
        if any(query.get(name) for name in ("query", "filter", "trace_filter", "tree_filter")):
            return Response.of({"detail": "This server does not implement the filter language."}, 400)
        runs = [run for run in map(self._served, self.runs.values()) if _matches(run, query)]
        runs.sort(key=lambda run: _time(run["start_time"]), reverse=True)
        start = int(query.get("cursor") or 0)
        end = start + min(self.page_size, query.get("page_size") or self.page_size)
        return Response.of(page(runs[start:end], str(end) if end < len(runs) else None, query))


def _id(*names):
    return str(uuid5(NAMESPACE_URL, repr(names)))


def _time(text):
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _matches(run, query):
    for field, names in _RUN_FILTERS.items():
        for wanted in (query[name] for name in names if query.get(name) is not None):
            allowed = wanted if isinstance(wanted, list) else [wanted]
            if str(run.get(field)).lower() not in [str(value).lower() for value in allowed]:
                return False
    earliest = query.get("start_time") or query.get("min_start_time") or run["start_time"]
    latest = query.get("max_start_time") or run["start_time"]
    return _time(earliest) <= _time(run["start_time"]) <= _time(latest)


def _first_version_page(runs, cursor, query):
    return {"runs": runs, "cursors": {"next": cursor}}


def _second_version_page(runs, cursor, query):
    """As on the real service, a run holds only its id and the selected fields."""
    fields = ["id", *(name.lower() for name in query.get("selects", ()))]

    def item(run):
        renamed = {"project_id": run.get("session_id"), "metadata": run.get("extra", {}).get("metadata")}
        run = run | renamed | {name: run[name].upper() for name in ("status", "run_type")}
        return {field: run.get(field) for field in fields}

    return {"items": [item(run) for run in runs], "next_cursor": cursor}


def _listing(request, items, **fields):
    for parameter, field in fields.items():
        if parameter in request.query:
            items = [item for item in items if item.get(field) in request.query[parameter]]
    offset = int(request.param("offset", 0))
    return Response.of(items[offset : offset + int(request.param("limit", 100))])


def _named(request, items, wanted):
    if not wanted:
        return _listing(request, items, name="name", id="id")
    return next((Response.of(item) for item in items if [item["id"]] == wanted), _not_found())


def _not_found():
    return Response.of({"detail": "Not found"}, 404)
