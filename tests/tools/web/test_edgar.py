import json
from datetime import date

import pytest

from eom_tools.web import (
    Sec,
    ServiceRefused,
    ServiceUnavailable,
    company_facts_tool,
    company_filings_tool,
    edgar_search_tool,
    parse_page_tool,
)
from eom_tools.web.sec import LIMITER, is_sec_host
from tests.servers.base import Response

SHARES = {"cik": 320193, "concept": "dei:EntityCommonStockSharesOutstanding"}


@pytest.fixture(autouse=True)
def turns(monkeypatch):
    """Counts turns at the limiter instead of waiting for them."""
    turns = []
    monkeypatch.setattr(LIMITER, "acquire", lambda: turns.append(1))
    return turns


def ask(tool, **arguments):
    return json.loads(tool.invoke(arguments))


@pytest.mark.parametrize("identity", ["", "Ada Byron", "ada@example.com", "Zoë Byron zoe@example.com"])
def test_an_identity_is_required(monkeypatch, identity):
    monkeypatch.setenv("SEC_USER_AGENT", identity)
    with pytest.raises(ValueError, match="SEC"):
        Sec()


def test_which_hosts_are_the_secs():
    assert all(map(is_sec_host, ["sec.gov", "www.sec.gov", "DATA.SEC.GOV."]))
    assert not any(map(is_sec_host, ["notsec.gov", "sec.gov.example.com"]))


def test_search_sends_filters_and_links_documents(edgar, sec):
    search = edgar_search_tool(sec, as_of=date(2025, 4, 7))
    found = ask(search, search_query="maqc", form_types=["8-k", "10-K"], ciks=[1844419], end_date="2026-01-01")
    assert (found["total"], len(found["results"])) == (146, 20)
    assert found["results"][0]["url"].endswith("/edgar/data/1844419/000110465921077166/tm2118859d1_8k.htm")
    sent = [edgar.received[0].param(name) for name in ("forms", "ciks", "dateRange", "startdt", "enddt")]
    assert sent == ["8-K,10-K", "0001844419", "custom", "2001-01-01", "2025-04-07"]


def test_search_pages_without_gaps(sec):
    search = edgar_search_tool(sec)
    pages = [ask(search, search_query="maqc", page=page, top_n_results=40)["results"] for page in (1, 2, 3, 4)]
    assert [len(page) for page in pages] == [40, 40, 20, 0]
    assert [hit for page in pages for hit in page] == ask(search, search_query="maqc", top_n_results=100)["results"]
    assert ask(search, search_query="nothing") == {"total": 0, "page": 1, "results": []}
    assert "Narrow" in search.invoke({"search_query": "maqc", "page": 501})


def test_filings_are_filtered_and_reach_older_files(edgar, sec):
    filings = company_filings_tool(sec, as_of=date(2024, 1, 1))
    recent = ask(filings, cik="320193", form_types=["10-k"], start_date="2022-01-01")
    assert [filing["filed"] for filing in recent["results"]] == ["2023-11-03", "2022-10-28"]
    assert ask(filings, cik="320193")["more_pages"]
    assert len(edgar.received) == 2

    older = {"form": ["10-K"], "filingDate": ["1994-12-13"], "reportDate": [""], "primaryDocument": [""]}
    older["accessionNumber"] = ["0000320193-94-000016"]
    edgar.pages["/submissions/CIK0000320193-submissions-001.json"] = Response.of(older)
    everything = ask(filings, cik="320193", form_types=["10-K"])
    assert everything["results"][-1]["url"].endswith("/data/320193/0000320193-94-000016.txt")


def test_a_wrong_company_goes_back_as_text(sec):
    filings = company_filings_tool(sec)
    assert filings.invoke({"cik": "99"}).startswith("Error: EDGAR has nothing")
    assert "not a name or ticker" in filings.invoke({"cik": "AAPL"})
    assert "page" in filings.invoke({"cik": "320193", "page": 10**30})


def test_facts_list_concepts_in_any_taxonomy(sec):
    revenue = {"cik": "1997711", "concept": "revenue"}
    assert ask(company_facts_tool(sec), **revenue)["results"][0]["concept"] == "ifrs-full:Revenue"
    assert ask(company_facts_tool(sec, as_of=date(2020, 1, 1)), **revenue)["results"] == []


def test_facts_hide_what_was_filed_later(sec):
    found = ask(company_facts_tool(sec, as_of=date(2009, 10, 20)), **SHARES)
    assert [figure["value"] for figure in found["results"]] == [895816758]
    first, second = (ask(company_facts_tool(sec), **SHARES, page=page) for page in (1, 2))
    assert (first["more_pages"], second["more_pages"]) == (True, False)
    assert second["results"][-1] == found["results"][0]


def test_every_request_is_declared_and_takes_a_turn(edgar, sec, site, documents, turns):
    edgar.queued.append(Response(status=429, headers={"Retry-After": "0"}))
    site.pages["/"] = Response(status=302, headers={"Location": f"{edgar.origin}/Archives/buckle_8k.html"})
    edgar_search_tool(sec).invoke({"search_query": "maqc"})
    company_facts_tool(Sec("Ada Byron ada@example.com", **edgar.urls)).invoke(SHARES)
    parse = parse_page_tool(documents=documents, sec=sec, allow=[site.host, edgar.host])
    parse.invoke({"url": site.origin, "key": "filing"})
    assert [request.headers["User-Agent"] for request in edgar.received] == ["Ada Byron ada@example.com"] * 4
    assert len(turns) == 4
    assert "ada@" not in str(site.received[0].headers)


@pytest.mark.parametrize(
    ("response", "error"),
    [
        (Response(b"<title>SEC.gov | Request Rate Threshold Exceeded</title>", 403), ServiceUnavailable),
        (Response(b"Your Request Originates from an Undeclared Automated Tool", 403), ServiceRefused),
        (Response(status=500), ServiceUnavailable),
    ],
)
def test_blocks_and_outages_are_raised(edgar, sec, documents, response, error):
    edgar.queued += [response, response]
    with pytest.raises(error):
        edgar_search_tool(sec).invoke({"search_query": "maqc"})
    parse = parse_page_tool(documents=documents, sec=sec, allow=[edgar.host])
    with pytest.raises(error):
        parse.invoke({"url": edgar.origin, "key": "filing"})


def test_real_filings_become_readable_text(edgar, sec, documents):
    parse = parse_page_tool(documents=documents, sec=sec, allow=[edgar.host])
    for key in ("buckle_8k", "buckle_8k_ex99_1"):
        parse.invoke({"url": f"{edgar.origin}/Archives/{key}.html", "key": key})
    assert "CURRENT REPORT" in documents.read("buckle_8k")
    assert "0000885245" not in documents.read("buckle_8k")  # only the hidden header holds the CIK
    assert "NET INCOME | $44,172 | $51,762 | $118,270 | $140,338" in documents.read("buckle_8k_ex99_1")
