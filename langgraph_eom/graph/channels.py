"""The router's private channels, and reading an episode's record back from them."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict

from pydantic import BaseModel

from langgraph_eom.market import ledger
from langgraph_eom.market.episodes import RECORD_VERSION

LEDGER, OPENING, PAGES, VOLUMES = "eom", "eom_opening", "eom_pages", "eom_volumes"
VOLUME_PAGES = 8


class Channels(TypedDict):
    """The ledger changes at each step; the opening is written once, and the pages seldom."""

    eom: Annotated[dict, ledger.apply]  # type: ignore[type-arg]
    eom_opening: dict[str, Any]
    eom_pages: list[str]
    eom_volumes: list[str]


def filed(values: Mapping[str, Any], page: str) -> dict[str, list[str]]:
    """The update that keeps `page`. A channel is stored whole when it changes, so old pages move on as one."""
    pages = [*values[PAGES], page]
    if len(pages) < VOLUME_PAGES:
        return {PAGES: pages}
    steps = [step for page in pages for step in json.loads(ledger.unpack(page))]
    return {PAGES: [], VOLUMES: [*values.get(VOLUMES, ()), ledger.pack(json.dumps(steps))]}


def emptied(values: Mapping[str, Any]) -> dict[str, list[str]]:
    """The update that drops the previous episode's pages."""
    return {PAGES: [], VOLUMES: []} if values.get(VOLUMES) else {PAGES: []}


def record(values: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON record of the episode in `values`."""
    book, opening = values[LEDGER], values[OPENING]
    return {
        "type": "episode",
        "version": RECORD_VERSION,
        "id": book["episode"],
        "policy": book["policy"],
        "run_id": opening["run_id"],
        "task": opening["task"],
        "on_trial": book["on_trial"],
        "steps": ledger.all_steps(book, [*values.get(VOLUMES, ()), *values[PAGES]]),
        "balances": dict(book["balances"]),
        "wealth": dict(book["wealth"]),
        "end": book["end"],
    }


def state_builder(schema: type[Any], keys: Mapping[str, Any]) -> Callable[[Mapping[str, Any]], Any]:
    """A function from channel values to what a node with this input schema would be given."""
    structured = isinstance(schema, type) and (issubclass(schema, BaseModel) or dataclasses.is_dataclass(schema))

    def build(values: Mapping[str, Any]) -> Any:
        fields = {key: values[key] for key in keys if key in values}
        return schema(**fields) if structured else fields

    return build
