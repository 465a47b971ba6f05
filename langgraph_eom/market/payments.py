"""Who pays whom for one episode."""

from collections.abc import Iterator

from langgraph_eom.market.episodes import Episode
from langgraph_eom.market.population import Account, Population
from langgraph_eom.market.rules import Rules


def pay_bids(population: Population, episode: Episode) -> None:
    """The bucket brigade: each winner pays its bid to the previous one, and the first pays the house."""
    for step in episode.steps:
        if step.paid_to:
            population.transfer(_serving(population, step.agent), _serving(population, step.paid_to), step.bid)


def final_shares(episode: Episode, rules: Rules) -> Iterator[tuple[str, float]]:
    names = [step.agent for step in episode.steps]
    paid = {"last": names[-1:], "each_action": names, "each_agent": list(dict.fromkeys(names))}[rules.reward_to]
    return ((name, 1 / len(paid)) for name in paid)


def step_rewards(episode: Episode, rules: Rules) -> Iterator[tuple[str, float]]:
    for index, step in enumerate(episode.steps):
        if step.reward:
            window = episode.steps[max(0, index + 1 - rules.step_reward_window) : index + 1]
            yield from ((winner.agent, step.reward / len(window)) for winner in window)


def pay_rewards(population: Population, episode: Episode, reward: float) -> None:
    rules = population.rules
    reward = 2 * reward - 1 if rules.reward_scale == "centred" else reward
    earnings = [(name, reward * share, share) for name, share in final_shares(episode, rules)]
    earnings += [(name, amount, 0.0) for name, amount in step_rewards(episode, rules)]
    for name, amount, share in earnings:
        if account := _serving(population, name):
            account.collected += amount
            account.shares += share
            money = population.scale.worth(amount, share) if rules.reward_scale == "adaptive" else amount
            population.mint(account, money, "rewards")


def revalue(population: Population, score: float) -> None:
    """Take in a new score. If it widens the range, past rewards are worth what they would be now.

    Wealth then does not depend on the order in which rewards arrived.
    """
    scale = population.scale
    widens = population.rules.reward_scale == "adaptive" and not scale.low <= score <= scale.high
    before = [(a, scale.worth(a.collected, a.shares)) for a in population.serving] if widens else []
    scale.add(score)
    for account, worth in before:
        population.mint(account, scale.worth(account.collected, account.shares) - worth, "rewards")


def charge_rent(population: Population, exempt: set[str]) -> None:
    if population.episodes % population.rules.rent_every == 0:
        for name, account in population.accounts.items():
            if name not in exempt:
                population.mint(account, -population.rules.rent, "rent")


def _serving(population: Population, name: str) -> Account | None:
    """The dead are paid nothing, and novices on trial only the difference they make."""
    account = population.accounts.get(name)
    return account if account and account.trial is None else None
