"""`eom score cloudcast`: the egress cost of each plan in a file."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from eom_environments.cloudcast.network import Network, load_network
from eom_environments.cloudcast.plans import InvalidPlan, egress_cost
from eom_environments.cloudcast.scenarios import (
    SCENARIOS,
    Scenario,
    check_regions,
    read_scenario,
    scenario_from,
)
from eom_environments.datasets import find, locate
from langgraph_eom import read_rows


def score(path: Path, data: Path | None = None) -> Iterator[dict[str, object]]:
    """For each `{"scenario": name or object, "paths": ...}`: `egress_cost`, or `reason` and `detail`."""
    rows = read_rows(path)
    network = load_network(data)
    named = cache(partial(_named_scenario, data=data))
    for row in rows:
        try:
            scenario = _scenario(row.get("scenario"), named, network)
            yield {"egress_cost": egress_cost(network, scenario, row.get("paths"))}
        except InvalidPlan as error:
            yield {"reason": error.reason, "detail": f"{row.where}: {error}"}


def _scenario(given: object, named: Callable[[str], Scenario], network: Network) -> Scenario:
    if not isinstance(given, str | dict):
        raise InvalidPlan("bad_scenario", '"scenario" must be a name or an object')
    try:
        scenario = named(given.strip()) if isinstance(given, str) else scenario_from(given)
        check_regions(scenario, network)
    except ValueError as error:
        raise InvalidPlan("bad_scenario", str(error)) from None
    return scenario


def _named_scenario(name: str, data: Path | None) -> Scenario:
    if name in SCENARIOS:
        return read_scenario(locate(SCENARIOS[name], data))
    if data and re.fullmatch(r"[\w-]{1,100}", name) and (path := find(f"scenarios/{name}.json", data)):
        return read_scenario(path)
    raise ValueError(f"there is no scenario {name!r:.80}; the benchmark's are {', '.join(SCENARIOS)}")
