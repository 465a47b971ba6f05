"""HTML tables as lines of aligned cells."""

from collections import defaultdict
from dataclasses import dataclass

# Cells further right are run together, so that a malformed table cannot grow without bound.
_LAST_COLUMN = 200
_CURRENCIES = ("$", "€", "£", "¥", "($")
_CLOSERS = (")", "%", ")%", "%)")


@dataclass(frozen=True)
class Cell:
    text: str
    columns: int
    rows: int


def table_text(rows: list[list[Cell]]) -> str:
    """A line a row, as in Markdown. Spacer rows and columns are dropped."""
    placed = [_rejoined(row) for row in _placed(rows) if row]
    columns = _columns(placed)
    lines = (" | ".join(column.get(number, "") for column in columns) for number in range(len(placed)))
    return "\n".join(f"| {line} |" for line in lines)


def _placed(rows: list[list[Cell]]) -> list[dict[int, str]]:
    """Each row's texts, by the column in which their cells begin."""
    free_from: dict[int, int] = {}
    placed: list[dict[int, str]] = [{} for _ in rows]
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while free_from.get(column, 0) > number:
                column += 1
            if cell.text:
                placed[number][column] = f"{placed[number].get(column, '')} {cell.text}".lstrip()
            end = min(column + cell.columns, _LAST_COLUMN)
            free_from |= dict.fromkeys(range(column, end), number + cell.rows)
            column = end
    return placed


def _rejoined(row: dict[int, str]) -> dict[int, str]:
    """Filings put a figure's currency sign and closing bracket in cells of their own."""
    joined: dict[int, str] = {}
    for column, text in row.items():
        last = next(reversed(joined), None)
        opens = last is not None and joined[last] in _CURRENCIES and text not in _CURRENCIES
        closes = last is not None and text in _CLOSERS and joined[last][-1] in "0123456789)%—"
        if last is not None and (opens or closes):
            joined[last] += text
        else:
            joined[column] = text
    return joined


def _columns(rows: list[dict[int, str]]) -> list[dict[int, str]]:
    """Neighbouring columns that no row fills both of are one column, such as a heading and its figures."""
    by_position: dict[int, dict[int, str]] = defaultdict(dict)
    for number, row in enumerate(rows):
        for position, text in row.items():
            by_position[position][number] = text
    columns: list[dict[int, str]] = []
    for position in sorted(by_position, reverse=True):
        if columns and columns[-1].keys().isdisjoint(by_position[position]):
            columns[-1] |= by_position[position]
        else:
            columns.append(by_position[position])
    return columns[::-1]
