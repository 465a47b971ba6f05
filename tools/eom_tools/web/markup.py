"""The readable text of an HTML page."""

import re

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString, PageElement, PreformattedString

from eom_tools.web.tables import Cell, table_text

_UNSEEN = {"script", "style", "template", "svg", "ix:header"}
_PARAGRAPHS = "p h1 h2 h3 h4 h5 h6 title table ul ol dl blockquote section article header footer nav hr"
_LINES = "div br li dt dd tr td th caption figcaption option"
_BREAKS = dict.fromkeys(_PARAGRAPHS.split(), "\n\n") | dict.fromkeys(_LINES.split(), "\n")


def page_text(html: str) -> str:
    # Inline XBRL is HTML under an XML declaration, about which the parser would warn.
    soup = BeautifulSoup(re.sub(r"^<\?xml[^>]*>", "", html), "lxml")
    text = re.sub(r"(?m)^ (?=\S)| $", "", _text(soup))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _text(root: Tag) -> str:
    """Walks with a stack, since real pages nest deeper than Python recurses."""
    pieces: list[str] = []
    pending: list[PageElement | str] = list(reversed(root.contents))
    while pending:
        node = pending.pop()
        if isinstance(node, Tag):
            pending += reversed(_parts(node))
        elif isinstance(node, NavigableString):
            text = "" if isinstance(node, PreformattedString) else re.sub(r"\s+", " ", node)
            _append(pieces, text)
        elif isinstance(node, str):
            _append(pieces, node)
    return "".join(pieces)


def _append(pieces: list[str], text: str) -> None:
    """White space that follows white space is dropped, unless it is a stronger break."""
    if pieces and (pieces[-1][-1], text) in ((" ", " "), ("\n", " "), ("\n", "\n")):
        return
    if text:
        pieces.append(text)


def _parts(tag: Tag) -> list[PageElement | str]:
    if tag.name in _UNSEEN:
        return []
    if tag.name == "pre":
        return [f"\n\n{tag.get_text()}\n\n"]
    if tag.name == "table" and (rows := _rows(tag)):
        caption = tag.caption.get_text(" ", strip=True) if tag.caption else ""
        return [f"\n\n{caption}\n{table_text(rows)}\n\n"]
    if tag.name == "sup":
        return ["^", *tag.contents] if tag.get_text().strip().isdigit() else [*tag.contents]
    gap = _BREAKS.get(tag.name, "")
    return [gap, *tag.contents, gap]


def _rows(table: Tag) -> list[list[Cell]]:
    """A table that holds a table is page layout, and has no rows to align."""
    if table.find("table"):
        return []
    return [[_cell(cell) for cell in row.find_all(("td", "th"))] for row in table.find_all("tr")]


def _cell(cell: Tag) -> Cell:
    return Cell(" ".join(_text(cell).split()), _span(cell, "colspan"), _span(cell, "rowspan"))


def _span(cell: Tag, name: str) -> int:
    digits = re.search(r"[1-9][0-9]{0,3}", str(cell.get(name, "")))
    return int(digits[0]) if digits else 1
