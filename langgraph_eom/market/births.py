"""Which rewrites become agents, and on what terms."""

from dataclasses import dataclass, replace
from typing import Literal

from langgraph_eom.market import auction
from langgraph_eom.market.agents import Agent, Origin
from langgraph_eom.market.population import Event, Population
from langgraph_eom.market.trials import MAX_TRIES, Trial

LONGEST_REST = 64


@dataclass(frozen=True)
class Rewrite:
    """What a mutator made of a parent.

    Attributes:
        flaw: Why it is unusable, if the mutator already knows.
        quoted: Training examples that it repeats, on which a win would prove nothing.
        learned: Whether its condition is matched by embeddings, which rank agents without bids.
    """

    parent: Agent
    origin: Origin
    prompt: str
    when: str | None
    flaw: str | None = None
    quoted: tuple[int, ...] = ()
    learned: bool = False
    kind: Literal["rewrite"] = "rewrite"


def admit(population: Population, rewrite: Rewrite) -> list[Event]:
    role = rewrite.parent.role
    if flaw := rewrite.flaw or _flaw(population, rewrite):
        # A mutator that keeps failing on a role is asked less and less often.
        rest = min(LONGEST_REST, 2 * population.barren_until.get(role, (0, 0))[1] or 1)
        population.barren_until[role] = (population.episodes + rest, rest)
        return [Event("rejected", population.episodes, rewrite.parent, flaw)]
    population.barren_until.pop(role, None)
    population.births += 1
    child = _child(population, rewrite)
    trial = Trial(tries=dict.fromkeys(rewrite.quoted, MAX_TRIES)) if population.rules.trials else None
    return [population.event("born", population.enrol(child, population.rules.birth_wealth, trial))]


def _flaw(population: Population, rewrite: Rewrite) -> str | None:
    parent, rules = rewrite.parent, population.rules
    founder = next(role for role in population.roles if role.name == parent.role)
    parts = [
        (rewrite.prompt, parent.prompt, max(rules.max_prompt_chars, 2 * len(founder.prompt))),
        (rewrite.when or "", parent.when or "", max(rules.max_condition_chars, 2 * len(founder.when or ""))),
    ]
    changed = [(new, limit) for new, old, limit in parts if new.split() != old.split()]
    if not changed:
        return "unchanged"
    if any(not new.strip() for new, _ in changed):
        return "empty"
    if any(len(new) > limit for new, limit in changed):
        return "oversized"
    if len(population.accounts) >= population.capacity:
        return "no room"
    return "already tried" if rules.trials and _has_twin(population, rewrite) else None


def _has_twin(population: Population, rewrite: Rewrite) -> bool:
    """Without luck, a rewrite that has lost to this parent would only lose again."""
    parent = rewrite.parent
    lost = () if population.evidence.noisy else (a for a in population.dead.values() if a.parent == parent.name)
    known = [*(account.agent for account in population.accounts.values()), *lost]
    return any((a.role, a.prompt, a.when) == (parent.role, rewrite.prompt, rewrite.when) for a in known)


def _child(population: Population, rewrite: Rewrite) -> Agent:
    parent, rules = rewrite.parent, population.rules
    name = f"{parent.role}#{population.births}"
    child = replace(parent, prompt=rewrite.prompt, when=rewrite.when)
    child = replace(child, name=name, parent=parent.name, origin=rewrite.origin, born=population.episodes)
    if not rules.trials:
        return replace(child, seat=name, bid=rules.base_bid, priced=False)
    crowded = 2 * len(population.serving) >= population.capacity + len(population.roles)
    if rewrite.origin == "exploration" or rewrite.when == parent.when or crowded:
        return child  # An heir: on trial for its parent's seat, at its parent's bid.
    # A specialist: on trial for a new seat beside its parent, wherever its own condition holds.
    top = max(account.agent.bid for account in population.serving)
    bid = parent.bid if rewrite.learned else auction.novice_bid(rules, top, population.rng("bid", name))
    return replace(child, seat=name, bid=bid)
