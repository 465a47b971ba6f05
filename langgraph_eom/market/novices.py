"""Settling trials: pay each novice, and seat those that lead by enough."""

from langgraph_eom.market.episodes import Episode, Outcome, Replay
from langgraph_eom.market.population import Account, Event, Population
from langgraph_eom.market.trials import Trial


def lead(population: Population, novice: Account) -> float:
    return round(novice.wealth - population.rules.birth_wealth, 6)


def pay_novices(population: Population, outcome: Outcome, score: float) -> set[str]:
    """Pay for this episode's trials, and return the novices that had one."""
    contested = {name for step in outcome.episode.steps for name in step.contested}
    tried = set()
    for novice in population.novices:
        name, trial = novice.agent.name, novice.trial
        assert trial is not None
        if replay := next((replay for replay in outcome.replays if replay.novice == name), None):
            _pay_paired(population, novice, trial, replay, score, outcome.example or 0)
            tried.add(name)
        elif name in contested and (trial.unpaired or name in outcome.unforked or outcome.example is None):
            trial.unpaired = trial.unpaired or name in outcome.unforked
            _pay_unpaired(population, novice, trial, outcome.episode, score)
            tried.add(name)
    return tried


def _pay_paired(
    population: Population, novice: Account, trial: Trial, replay: Replay, score: float, example: int
) -> None:
    holder = population.holder(novice.agent.seat)
    if replay.incumbent != (holder.agent.name if holder else None):
        return  # The seat changed hands while this replay ran.
    scale = population.scale
    difference = (scale.low if replay.score is None else replay.score) - score
    if abs(difference) <= 1e-12 * abs(score):
        difference = 0.0
    pay = population.evidence.pay(difference, lead(population, novice))
    if replay.score is None:
        pay = -1.0
    trial.tries[example] = trial.tries.get(example, 0) + 1
    trial.checks += scale.good(score) or scale.worth(scale.mean) < 0.25
    if pay > 0 and example not in trial.won:
        trial.won.append(example)
    population.mint(novice, pay - population.rules.trial_fee, "trials")


def _pay_unpaired(population: Population, novice: Account, trial: Trial, episode: Episode, score: float) -> None:
    acting = episode.on_trial or ()
    if novice.agent.name in acting:
        trial.with_novice.add(score)
        population.mint(novice, -population.rules.trial_fee, "trials")
    elif all(_seat(population, name) != novice.agent.seat for name in acting):
        trial.without.add(score)
    # The whole lead is estimated afresh, so that early luck in either group is paid back.
    earned = round(trial.unpaired_lead(population.scale.variance**0.5), 6)
    population.mint(novice, earned - trial.unpaired_pay, "trials")
    trial.unpaired_pay = earned


def _seat(population: Population, name: str) -> str | None:
    agent = population.accounts[name].agent if name in population.accounts else population.dead.get(name)
    return agent.seat if agent else None


def seat_winners(population: Population) -> list[Event]:
    events = []
    for novice in sorted(population.novices, key=lambda account: -lead(population, account)):
        trial, smallest = novice.trial, population.rules.trial_lead
        alive = novice.agent.name in population.accounts
        if alive and trial and population.evidence.convinced(trial, lead(population, novice), smallest):
            events += _seat_winner(population, novice, trial)
    return events


def _seat_winner(population: Population, winner: Account, won: Trial) -> list[Event]:
    seat = winner.agent.seat
    holder = population.holder(seat)
    rivals = [a for a in population.novices if a.agent.seat == seat and a is not winner]
    winner.trial = None
    population.evidence.last_seated = (population.evidence.replays, population.episodes)
    events = [population.event("seated", winner)]
    for rival in rivals:
        if lead(population, rival) > 0.5 or rival.agent.parent == winner.agent.name:
            _restart_trial(population, rival, won)
        else:
            events.append(population.event("unseated", rival, f"{winner.agent.name} won the seat"))
            population.remove(rival)
    if holder:
        events.append(population.event("unseated", holder, f"{winner.agent.name} won the seat"))
        winner.shortfall = holder.shortfall
        winner.successes, winner.failures = list(holder.successes), list(holder.failures)
        if population.evidence.noisy and population.evidence.doubt:
            # While leads often fail to hold, a rematch undoes a win that was luck.
            _restart_trial(population, holder, won)
        else:
            population.remove(holder)
    return events


def _restart_trial(population: Population, account: Account, like: Trial) -> None:
    account.trial = Trial(unpaired=like.unpaired)
    account.collected = account.shares = 0.0
    population.mint(account, population.rules.birth_wealth - account.wealth, "trials")
