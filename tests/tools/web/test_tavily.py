import asyncio
import json
import traceback
from datetime import date

import pytest
from langsmith import tracing_context

from eom_tools.web import ServiceRefused, ServiceUnavailable, service, web_search_tool
from tests.servers.base import Response
from tests.servers.langsmith import LangSmithServer
from tests.servers.web import TAVILY_KEY, TavilyServer

QUERY = {"search_query": "Pydantic AI"}
EMPTY = Response.of({"results": []})


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", f"{TAVILY_KEY}\n")


@pytest.fixture
def search(site):
    return web_search_tool(base_url=site.origin, as_of=date(2025, 4, 7))


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(service.time, "sleep", pauses.append)
    return pauses


def test_recorded_results_sync_and_async(finance):
    with TavilyServer(finance / "api_responses") as server:
        search = web_search_tool(base_url=server.origin)
        text = search.invoke(QUERY | {"number_of_results": 3})
        assert asyncio.run(search.ainvoke(QUERY | {"number_of_results": 3})) == text
    assert [r["url"] for r in json.loads(text)["results"]] == [r["url"] for r in server.recording["results"][:3]]


def test_works_synchronously_inside_a_running_loop(site, search):
    async def notebook_cell():
        return search.invoke(QUERY)

    site.queued.append(EMPTY)
    assert json.loads(asyncio.run(notebook_cell())) == {"results": []}


@pytest.mark.parametrize("dates", [{}, {"end_date": "2026-01-01"}])
def test_dates_stop_at_the_as_of_date(site, search, dates):
    site.queued.append(EMPTY)
    search.invoke(QUERY | {"start_date": "2024-01-01"} | dates)
    sent = site.received[0].json()
    assert (sent["start_date"], sent["end_date"]) == ("2024-01-01", "2025-04-07")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"search_query": " "}, "search_query"),
        ({"number_of_results": 21}, "number_of_results"),
        ({"end_date": "last year"}, "end_date"),
        ({"start_date": "2024-02-01", "end_date": "2024-01-01"}, "is after"),
    ],
)
def test_bad_arguments_go_back_as_text(site, search, arguments, named):
    assert named in search.invoke(QUERY | arguments)
    assert not site.received


def test_long_results_stay_valid_bounded_json(site, search):
    site.queued.append(Response.of({"results": [{"url": "u" * 9000, "content": "c" * 9000}] * 10}))
    found = json.loads(search.invoke(QUERY))
    assert (len(found["results"]), found["omitted_for_length"]) == (3, 7)


@pytest.mark.parametrize(("header", "pause"), [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", 0.5)])
def test_retry_after_is_honoured(site, search, pauses, header, pause):
    site.queued += [Response(status=429, headers={"Retry-After": header}), EMPTY]
    assert json.loads(search.invoke(QUERY)) == {"results": []}
    assert pauses == [pause]


@pytest.mark.parametrize(
    "responses",
    [
        [Response(status=429, headers={"Retry-After": "0"})] * 3,
        [Response(status=429, headers={"Retry-After": "3600"})],
        [Response(status=500)],
        [Response(b"<html>Maintenance</html>")],
        [Response(b'{"results": []}', cut=True)],
    ],
)
def test_an_outage_is_raised_as_retryable(site, search, responses):
    site.queued += responses
    with pytest.raises(ServiceUnavailable) as raised:
        search.invoke(QUERY)
    assert raised.value.is_retryable
    assert len(site.received) == len(responses)


def test_silence_is_an_outage(site):
    site.queued.append(None)
    with pytest.raises(ServiceUnavailable, match="did not answer"):
        web_search_tool(base_url=site.origin, seconds=0.2).invoke(QUERY)


@pytest.mark.parametrize("status", [401, 432])
def test_a_bad_key_is_final_and_appears_nowhere(site, search, status):
    echo = {"detail": f"Bad request from {TAVILY_KEY}"}
    site.queued += [Response.of(echo, 400), Response.of(echo, status)]
    with LangSmithServer() as langsmith:
        client = langsmith.client()
        with tracing_context(enabled=True, client=client):
            text = search.invoke(QUERY)
            with pytest.raises(ServiceRefused) as raised:
                search.invoke(QUERY)
        client.flush()
    assert raised.value.is_retryable is False
    assert "Bad request from" in text
    assert len(langsmith.runs) == 2
    assert TAVILY_KEY not in f"{text}{search!r}{traceback.format_exception(raised.value)}{langsmith.runs}"


def test_a_missing_key_is_named(monkeypatch, site):
    monkeypatch.delenv("TAVILY_API_KEY")
    with pytest.raises(ValueError, match="TAVILY_API_KEY"):
        web_search_tool(base_url=site.origin)
