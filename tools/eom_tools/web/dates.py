"""Date ranges that stop at an as-of date."""

from datetime import date
from typing import Annotated

from langchain_core.tools import ToolException
from pydantic import Field

Day = Annotated[date | None, Field(description="YYYY-MM-DD, inclusive.")]


def clamped(start: date | None, end: date | None, as_of: date | None) -> tuple[date | None, date | None]:
    if start and end and start > end:
        raise ToolException(f"start_date {start} is after end_date {end}.")
    if as_of is None:
        return start, end
    return start and min(start, as_of), min(end or as_of, as_of)
