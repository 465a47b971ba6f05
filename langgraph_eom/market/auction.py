"""The auction: the highest bid among the agents that are awake wins."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random

from langgraph_eom.market.agents import Agent
from langgraph_eom.market.rules import Rules

Tiers = Sequence[Sequence[Agent]]


def bid_tiers(agents: Iterable[Agent], rules: Rules) -> Tiers:
    """Agents grouped by equal bids, highest first. Only the first tier with anyone awake matters."""
    if not rules.auction:
        return [list(agents)]
    falling = sorted(agents, key=standing, reverse=True)
    return [list(tier) for _, tier in itertools.groupby(falling, key=standing)]


def standing(agent: Agent) -> float:
    # A newborn will be priced above whoever else wakes, so it outranks every set bid.
    return agent.bid if agent.priced else math.inf


def ties_are_drawn(rules: Rules) -> bool:
    return rules.ties == "random" or not rules.auction


def drawn(tiers: Tiers, seed: str) -> Iterator[Sequence[Agent]]:
    """Each tier in a random order, so that its first waking agent is a fair draw among those awake."""
    for tier in tiers:
        yield Random(seed).sample(tier, len(tier)) if len(tier) > 1 else tier


def likeliest(awake: Mapping[Agent, float]) -> Agent:
    """The likeliest condition among equal bids; the earliest role if those are equal too."""
    return max(awake, key=awake.__getitem__)


def novice_bid(rules: Rules, highest_rival: float | None, rng: Random) -> float:
    """The novice rule: the highest competing bid plus a small random epsilon."""
    floor = rules.base_bid if highest_rival is None else highest_rival
    return floor + rng.uniform(*rules.novice_premium)


def admitted(agents: Sequence[Agent], novices: Iterable[Agent]) -> list[Agent]:
    """The line-up if these novices had won their trials: each takes its seat, held or new."""
    seats = {agent.seat: agent for agent in agents}
    seats.update((novice.seat, novice) for novice in novices)
    return list(seats.values())


def draw_on_trial(novices: Iterable[Agent], rng: Random) -> tuple[str, ...]:
    """Who acts in an unpaired episode: for each seat, one of its novices or the incumbent, at random."""
    seats: dict[str, list[str | None]] = {}
    for novice in novices:
        seats.setdefault(novice.seat, [None]).append(novice.name)
    return tuple(name for names in seats.values() if (name := rng.choice(names)))
