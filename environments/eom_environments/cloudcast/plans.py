"""Check a broadcast plan and price it. Only region names are read from a plan, never prices."""

from itertools import pairwise
from math import fsum

from eom_environments.cloudcast.network import Network
from eom_environments.cloudcast.scenarios import Scenario


class InvalidPlan(ValueError):
    """A plan that cannot be priced. `reason` names the rule broken, and the message explains it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def egress_cost(network: Network, scenario: Scenario, paths: object) -> float:
    """The price in dollars of `paths[destination][piece]`, where a piece pays once for each link it crosses.

    The pieces are a list, or an object keyed "0", "1" and so on. A route lists the regions visited, source
    first, or hops `[u, v, ...]`.
    """
    crossings: dict[tuple[int, str, str], float] = {}
    for destination, routes in _destinations(scenario, paths).items():
        for piece, route in enumerate(_pieces(scenario, destination, routes)):
            where = f"piece {piece} for {destination}"
            regions = _regions(route, where)
            _check_route(network, regions, scenario.source_node, destination, where)
            crossings.update({(piece, u, v): network[u][v].cost for u, v in pairwise(regions)})
    return fsum(crossings.values()) * scenario.data_vol / scenario.num_partitions


def _destinations(scenario: Scenario, paths: object) -> dict[str, object]:
    if not isinstance(paths, dict):
        raise InvalidPlan("malformed", "paths must map each destination to its routes")
    if missing := [name for name in scenario.dest_nodes if name not in paths]:
        raise InvalidPlan("missing_destination", f"there are no routes to {missing[0]}")
    if extra := [name for name in paths if name not in scenario.dest_nodes]:
        raise InvalidPlan("extra_destination", f"{extra[0]!r:.80} is not a destination")
    return paths


def _pieces(scenario: Scenario, destination: str, routes: object) -> list[object]:
    count = scenario.num_partitions
    if isinstance(routes, list):
        routes = dict(enumerate(routes))
    if not isinstance(routes, dict):
        raise InvalidPlan("malformed", f"{destination} must have one route for each piece")
    by_piece = {str(piece): route for piece, route in routes.items()}
    for piece in range(count):
        if by_piece.get(str(piece)) is None:
            raise InvalidPlan("missing_partition", f"piece {piece} for {destination} has no route")
    if len(by_piece) > count:
        raise InvalidPlan("extra_partition", f"{destination} has routes for more than {count} pieces")
    return [by_piece[str(piece)] for piece in range(count)]


def _regions(route: object, where: str) -> list[str]:
    if not isinstance(route, list | tuple):
        raise InvalidPlan("malformed", f"the route of {where} must be a list")
    if all(isinstance(step, str) for step in route):
        return list(route)
    regions: list[str] = []
    for hop in route:
        match hop:
            case [str(u), str(v), *_]:
                if regions and regions[-1] != u:
                    raise InvalidPlan("broken_route", f"a hop of {where} starts away from the last one's end")
                regions[-1:] = u, v
            case _:
                raise InvalidPlan("malformed", f"the route of {where} must list regions, or hops [u, v]")
    return regions


def _check_route(network: Network, regions: list[str], source: str, destination: str, where: str) -> None:
    if len(regions) < 2:
        raise InvalidPlan("empty_path", f"the route of {where} has no hop")
    if regions[0] != source:
        raise InvalidPlan("wrong_start", f"the route of {where} does not start at {source}")
    if regions[-1] != destination:
        raise InvalidPlan("wrong_end", f"the route of {where} ends elsewhere")
    if unknown := [region for region in regions if region not in network]:
        raise InvalidPlan("unknown_region", f"{unknown[0]!r:.80}, on the route of {where}, is not a region")
    for u, v in pairwise(regions):
        if u == v:
            raise InvalidPlan("self_loop", f"the route of {where} hops from {u} to itself")
        if v not in network[u]:
            raise InvalidPlan("unknown_link", f"there is no link from {u} to {v}, on the route of {where}")
