"""Evolution: who goes bankrupt, and who becomes a parent."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from random import Random

from langgraph_eom.market.agents import Origin
from langgraph_eom.market.novices import lead
from langgraph_eom.market.population import Account, BirthOrder, Event, Population

CASES_SHOWN = 4


def remove_bankrupt(population: Population) -> list[Event]:
    """Agents with negative wealth leave. One that its role cannot spare is bailed out instead."""
    events = []
    for account in [a for a in population.accounts.values() if a.wealth < -1e-9]:
        if account.agent.name not in population.accounts:
            continue
        rng = population.rng("bankruptcy", population.episodes, account.agent.name)
        _order_successor(population, account, rng)
        leaver = account
        if population.rules.culling == "random":
            leaver = rng.choice([a for a in population.serving if _dispensable(population, a)] or [account])
        if _dispensable(population, leaver):
            events.append(population.event("bankrupt", leaver))
            population.remove(leaver)
        if account.agent.name in population.accounts:
            events.append(population.event("bailed out", account))
            population.mint(account, population.rules.birth_wealth - account.wealth, "bailouts")
    return events


def _dispensable(population: Population, account: Account) -> bool:
    if account.trial is not None:
        return True
    if population.rules.trials and not account.agent.specialist:
        return False  # Only a trial can show that a role does better without its main agent.
    return population.headcount()[account.agent.role] > population.rules.min_agents_per_role


def _order_successor(population: Population, bankrupt: Account, rng: Random) -> None:
    rules, draw = population.rules, rng.random()
    if rules.trials:
        return  # The place on trial that it frees is filled by `next_birth`.
    if draw < rules.exploit_after_bankruptcy:
        _order(population, _richest(population.serving), "exploitation", rng)
    elif draw < rules.exploit_after_bankruptcy + rules.explore_after_bankruptcy:
        _order(population, bankrupt, "exploration", rng)


def order_periodic_births(population: Population) -> None:
    rules = population.rules
    if rules.trials or population.episodes % rules.birth_every:
        return
    rng = population.rng("births", population.episodes)
    for _ in range(rules.births):
        if (origin := _origin(population, rng)) == "exploitation":
            _order(population, _richest(population.serving), origin, rng)
        elif origin:
            _order(population, min(population.serving, key=_wealth), origin, rng)


def _order(population: Population, parent: Account, origin: Origin, rng: Random) -> None:
    if getattr(population.rules, origin):
        orders = [*population.orders, _birth_order(population, parent, parent, origin, rng)]
        population.orders = orders[-population.capacity :]


def next_birth(
    population: Population, evolvable: Collection[str], unborn: Sequence[str], places: int, rng: Random
) -> BirthOrder | None:
    """The next child to write, if any.

    Args:
        evolvable: The roles for which a new prompt or condition would make a difference.
        unborn: The seats of the parents whose children are being written.
        places: How many novices may be on trial at once.
    """
    room = len(population.accounts) + len(unborn) < population.capacity
    if not population.rules.trials:
        while population.orders:
            if (order := population.orders.pop(0)).parent.role in evolvable and room:
                return order
        return None
    waiting = Counter([*unborn, *(novice.agent.seat for novice in population.novices)])
    if not (room and population.rules.births and waiting.total() < places and worth_trying(population)):
        return None
    # Parents come from where the failures are, spread over the seats.
    needs = [
        (account, round(account.shortfall, 6) / (1 + waiting[account.agent.seat]) ** 3)
        for account in population.serving
        if account.agent.role in evolvable
        and account.shortfall > 0.05
        and waiting[account.agent.seat] < max(2, places // 2)
        and population.barren_until.get(account.agent.role, (0, 0))[0] <= population.episodes
    ]
    if not (needs and (origin := _origin(population, rng))):
        return None
    holder = parent = rng.choices(*zip(*needs, strict=True))[0]
    if origin == "exploitation":
        leaders = [a for a in population.novices if a.agent.seat == holder.agent.seat and lead(population, a) > 0.5]
        parent = _richest(leaders) if leaders else holder
    return _birth_order(population, parent, holder, origin, rng)


def worth_trying(population: Population) -> bool:
    """Whether trials earn their cost. If they never matter, or have long been lost, routes get the budget."""
    evidence = population.evidence
    replays, episodes = evidence.last_seated
    matter = evidence.replays < 40 + 60 * evidence.differences + population.episodes // 100
    pay_off = evidence.replays - replays < 300 + (population.episodes - episodes) // 2
    return (matter and pay_off) or not population.experience.informative


def _origin(population: Population, rng: Random) -> Origin | None:
    origins: list[Origin] = ["exploitation", "exploration"]
    allowed = [origin for origin in origins if getattr(population.rules, origin)]
    return rng.choice(allowed) if allowed else None


def _birth_order(population: Population, parent: Account, actor: Account, origin: Origin, rng: Random) -> BirthOrder:
    """Exploitation is shown what went well; exploration what went badly, and one success to keep."""
    scale = population.scale
    seen = [*actor.successes, *actor.failures]
    rng.shuffle(seen)
    exploiting = origin == "exploitation"
    # Until rewards have varied, their sign is the only hint of what counts as good.
    judged = [replace(case, success=case.reward > 0 if scale.flat else scale.good(case.reward)) for case in seen]
    wanted = [case for case in judged if case.success == exploiting][:CASES_SHOWN]
    others = [case for case in judged if case.success != exploiting]
    extra = CASES_SHOWN if not wanted else 0 if exploiting else 1
    return BirthOrder(parent.snapshot(), origin, (*wanted, *others[:extra]))


def _wealth(account: Account) -> float:
    return round(account.wealth, 6)


def _richest(accounts: Sequence[Account]) -> Account:
    return max(accounts, key=_wealth)
