"""EDGAR's full-text search, and a company's filings and reported figures."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from typing import Annotated, Any

from langchain_core.tools import BaseTool, ToolException
from pydantic import BeforeValidator, Field

from eom_tools.web.dates import Day, clamped
from eom_tools.web.sec import Sec
from eom_tools.web.tooling import Page, Query, as_tool, listing

_PAGE_SIZE = 40
_SEARCH_WINDOW = 10_000
_SEARCH_BEGINS = date(2001, 1, 1)

Row = dict[str, Any]


def _padded(cik: object) -> str:
    digits = str(cik).upper().removeprefix("CIK").strip()
    if not re.fullmatch(r"[0-9]{1,10}", digits):
        raise ValueError("a CIK is a number of up to 10 digits, not a name or ticker; edgar_search shows it")
    return digits.zfill(10)


Cik = Annotated[str, BeforeValidator(_padded), Field(description="The company's SEC number, such as 320193.")]
Forms = Annotated[list[str] | None, Field(max_length=20, description='Such as ["10-K", "8-K"].')]


def edgar_search_tool(sec: Sec, *, as_of: date | None = None) -> BaseTool:
    """The tool `edgar_search`. It finds nothing filed after `as_of`."""

    def edgar_search(
        search_query: Query,
        form_types: Forms = None,
        ciks: Annotated[list[Cik] | None, Field(max_length=20)] = None,
        start_date: Day = None,
        end_date: Day = None,
        page: Page = 1,
        top_n_results: Annotated[int, Field(ge=1, le=100, description="Results on a page.")] = 20,
    ) -> str:
        """Search the full text of SEC filings since 2001. Put a phrase in double quotes.

        Returns each filing's company, CIK, form, dates and URL, but none of its text.
        """
        offset = (page - 1) * top_n_results
        if offset + top_n_results > _SEARCH_WINDOW:
            raise ToolException(f"EDGAR shows only the first {_SEARCH_WINDOW:,} results. Narrow the search.")
        params = {
            "q": search_query,
            "forms": ",".join(form_types or ()).upper(),
            "ciks": ",".join(ciks or ()),
        }
        params |= {"from": str(offset), **_date_params(*clamped(start_date, end_date, as_of))}
        params = {name: value for name, value in params.items() if value}
        hits = sec.get(f"{sec.search_url}/LATEST/search-index", "hits", params)["hits"]
        results = [_hit(sec, hit) for hit in hits["hits"][:top_n_results]]
        return listing(results, total=hits["total"]["value"], page=page)

    return as_tool(edgar_search)


def company_filings_tool(sec: Sec, *, as_of: date | None = None) -> BaseTool:
    """The tool `company_filings`. It lists nothing filed after `as_of`."""

    def company_filings(
        cik: Cik, form_types: Forms = None, start_date: Day = None, end_date: Day = None, page: Page = 1
    ) -> str:
        """List a company's SEC filings, newest first, each with its form, dates and URL."""
        first, last = _bounds(start_date, end_date, as_of)
        forms = {form.upper() for form in form_types or ()}
        company = sec.get(f"{sec.data_url}/submissions/CIK{cik}.json", "filings")
        filings = (
            filing
            for batch in _batches(sec, company["filings"], first, last)
            for filing in _filings(sec, cik, batch)
            if first <= filing["filed"] <= last and (not forms or filing["form"] in forms)
        )
        return _paged(filings, page, company=company["name"])

    return as_tool(company_filings)


def company_facts_tool(sec: Sec, *, as_of: date | None = None) -> BaseTool:
    """The tool `company_facts`. It shows no figure filed after `as_of`."""
    cutoff = (as_of or date.max).isoformat()

    def company_facts(cik: Cik, concept: Query, start_date: Day = None, end_date: Day = None, page: Page = 1) -> str:
        """Figures that a company reported in XBRL, newest first. The dates select by the end of the period.

        Give `concept` as words, such as "net income", to list the company's matching concepts.
        Then give one in full, such as "us-gaap:NetIncomeLoss", to get its figures.
        """
        if not (named := re.fullmatch(r"([a-z-]+):([\w-]+)", concept.strip(), re.ASCII)):
            company = sec.get(f"{sec.data_url}/api/xbrl/companyfacts/CIK{cik}.json", "facts")
            return _paged(_concepts(company["facts"], concept, cutoff), page, company=company["entityName"])
        first, last = _bounds(start_date, end_date, None)
        found = sec.get(f"{sec.data_url}/api/xbrl/companyconcept/CIK{cik}/{named[1]}/{named[2]}.json", "units")
        figures = [figure for figure in _figures(found, cutoff) if first <= figure["end"] <= last]
        return _paged(figures, page, company=found["entityName"], label=found["label"])

    return as_tool(company_facts)


def _date_params(start: date | None, end: date | None) -> dict[str, str]:
    if not (start or end):
        return {}
    start, end = start or _SEARCH_BEGINS, end or date.today()
    return {"dateRange": "custom", "startdt": start.isoformat(), "enddt": end.isoformat()}


def _bounds(start: date | None, end: date | None, as_of: date | None) -> tuple[str, str]:
    start, end = clamped(start, end, as_of)
    return (start or date.min).isoformat(), (end or date.max).isoformat()


def _paged(rows: Iterable[Row], page: int, **facts: Any) -> str:
    window = list(islice(rows, (page - 1) * _PAGE_SIZE, page * _PAGE_SIZE + 1))
    return listing(window[:_PAGE_SIZE], **facts, page=page, more_pages=len(window) > _PAGE_SIZE)


def _hit(sec: Sec, hit: Row) -> Row:
    source = hit["_source"]
    accession, _, name = hit["_id"].partition(":")
    return {
        "companies": source["display_names"],
        "form": source["form"],
        "document": source["file_type"],
        "filed": source["file_date"],
        "period": source.get("period_ending"),
        "url": sec.document_url(source["ciks"][0], accession, name),
    }


def _batches(sec: Sec, filings: Row, first: str, last: str) -> Iterator[Row]:
    """Older filings are in further files, each fetched only once a page reaches it."""
    yield filings["recent"]
    for file in filings["files"]:
        if file["filingFrom"] <= last and first <= file["filingTo"]:
            yield sec.get(f"{sec.data_url}/submissions/{file['name']}", "accessionNumber")


def _filings(sec: Sec, cik: str, batch: Row) -> Iterator[Row]:
    columns = ("form", "filingDate", "reportDate", "accessionNumber", "primaryDocument")
    for form, filed, period, accession, name in zip(*(batch[column] for column in columns), strict=True):
        url = sec.document_url(cik, accession, name)
        yield {"form": form, "filed": filed, "period": period or None, "url": url}


def _concepts(facts: Row, words: str, cutoff: str) -> list[Row]:
    """Shortest names first, since those are the totals: Revenue before RevenueFromRenderingOfServices."""
    wanted = re.findall(r"\w+", words.lower())
    found = [
        {"concept": f"{taxonomy}:{name}", "label": concept["label"], "latest_period": figures[0]["end"]}
        for taxonomy, concepts in facts.items()
        for name, concept in concepts.items()
        if all(word in f"{name} {concept['label'] or ''}".lower() for word in wanted)
        and (figures := _figures(concept, cutoff))
    ]
    return sorted(found, key=lambda row: len(row["concept"]))


def _figures(concept: Row, cutoff: str) -> list[Row]:
    """`fy` and `fp` are left out: they describe the filing, and mislead about a figure that it repeats."""
    figures = [
        {"value": fact["val"], "unit": unit} | {name: fact.get(name) for name in ("start", "end", "form", "filed")}
        for unit, facts in concept["units"].items()
        for fact in facts
        if fact["filed"] <= cutoff
    ]
    return sorted(figures, key=lambda figure: (figure["end"], figure["filed"]), reverse=True)
