"""The guard: what to keep back from training to confirm its result, and the runs that do so."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from langgraph_eom.market import tuning
from langgraph_eom.market.roles import dollars_decide
from langgraph_eom.policy import Policy
from langgraph_eom.policy.freezing import freeze
from langgraph_eom.training import reserve
from langgraph_eom.training.budget import SIZED, Amounts, Spending, playing, spending
from langgraph_eom.training.comparison import FEWEST_PAIRS
from langgraph_eom.training.confirmation import (
    AFTER,
    BEFORE,
    BOTH,
    Confirmation,
    Interim,
    Side,
    acts_otherwise,
    request_of,
    side_at,
)
from langgraph_eom.training.jobs import Example, ScoreJob
from langgraph_eom.training.rates import rates_to_measure
from langgraph_eom.training.state import Planned, RunState


@dataclass
class Guard:
    """`returned` collects the requests of the held-out rows that go back to training."""

    state: RunState
    confirmation: Confirmation
    starting: Policy
    trainset: Sequence[Example]
    valset: Sequence[Example]
    returned: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._examples = [*self.valset, *self.trainset]
        self._policies: dict[Side, Policy] = {}
        self.trains_on = False

    @property
    def changed(self) -> bool:
        return self._differs_from(self.starting)

    def _differs_from(self, policy: Policy) -> bool:
        population = self.state.population
        return acts_otherwise(policy, (account.agent for account in population.serving), population.experience)

    @property
    def _interim(self) -> Interim | None:
        """The policy that this run has confirmed on its way, unless it then finished."""
        return None if self.confirmation.age is None else self.confirmation.interim

    @property
    def _wants_frontier(self) -> bool:
        """Whether models compete and no rate is stated. If not, other rates get only what the test leaves."""
        population = self.state.population
        return population.reward_value is None and dollars_decide(population.roles, None)

    def spare(self, budget: Spending, name: str) -> float:
        """What is left under a limit, beyond what confirming a change would take."""
        return budget.left[name] - 2 * self._reserve(budget).get(name, 0) * budget.episode_cost[name]

    def room(self, budget: Spending, running: int, *, on_trial: bool) -> float:
        """How many more episodes or replays the budget should cover, beyond those in flight and the confirmation."""
        usual = self._reserve(budget)
        if self.changed or (self.valset and self._room_beside(usual, budget, 0) > 0):
            return self._room_beside(usual, budget, running)
        # With nothing to confirm by now, training has those pairs too. The valset is played once, at half a pair each.
        in_time = all(budget.left[name] >= (2 * FEWEST_PAIRS + 1) * cost for name, cost in budget.episode_cost.items())
        least = FEWEST_PAIRS if on_trial and in_time else 0
        kept = {name: max(least, min(pairs, len(self.valset) / 2)) for name, pairs in usual.items()}
        return self._room_beside(kept, budget, running)

    def _reserve(self, budget: Spending) -> Amounts:
        """The pairs to keep back under each limit."""
        confirmation, covered = self.confirmation, budget.covered
        if self._interim:
            return dict.fromkeys(covered, confirmation.until / 2)
        traded = self._wants_frontier and self.state.population.experience.reward_values()
        others = max(0, reserve.points_to_measure(budget) - 1) if traded else 0
        return {name: reserve.pairs_to_reserve(confirmation, episodes, others) for name, episodes in covered.items()}

    def _choose_rates(self, budget: Spending) -> None:
        experience, own = self.state.population.experience, self.state.population.reward_value
        rates = self.confirmation.rates = rates_to_measure(experience, own, reserve.points_to_measure(budget))
        sides = {AFTER: own} | {side_at(rate): rate for rate in rates} if rates else {}
        self.confirmation.promised = {side: experience.outlook(rate).reward for side, rate in sides.items()}

    def _room_beside(self, kept: Amounts, budget: Spending, running: int) -> float:
        state = self.state
        training, costs, rooms = spending(state.training, state.seconds), budget.episode_cost, {}
        training |= {name: spent for name, spent in playing(state.training, state.seconds).items() if name in SIZED}
        for name, left in budget.left.items():
            pairs, each = kept.get(name, 0), 1.0 if name == "episodes" else training[name] / max(1, state.planned)
            spare = left - 2 * pairs * costs[name]
            runs = 0.0 if spare <= 0 else spare / each if each else math.inf
            if pairs and name != "seconds":
                # Replays are cheap on the whole, but the last ones may not be.
                runs = min(runs, left // costs[name] - 2 * min(pairs, FEWEST_PAIRS))
            rooms[name] = (runs // 1 if name == "episodes" else runs) - running
        state.stopped = f"the budget of {min(rooms, key=rooms.__getitem__).replace('_', ' ')} was reached"
        return min(rooms.values())

    def confirm(self, spent: Callable[[], Spending], window: int) -> Planned:
        """Plan the runs that may start now. Once there are no more, decide, and set `trains_on`."""
        self.state.population.experience = self.state.population.experience.settled()
        state, confirmation, changed = self.state, self.confirmation, self.changed
        self._follow(spent(), changed=changed)
        if not state.tickets and confirmation.planned >= 2 * confirmation.until:
            confirmation.go_on(changed=changed)
        while len(state.tickets) < window:
            booked = (budget := spent()).book(1, window)
            if not (booked and (run := self._for_frontier(budget) or self._for_test(budget, changed=changed))):
                break
            side, pair = run
            example, policy = self._examples[confirmation.row(pair)], self._policy(side)
            job = ScoreJob(state.next_episode, example, policy, pair, budget.allowance(booked), unseen=True)
            yield state.issue(len(state.tickets) + 1, job, booked, side=side)
        self.trains_on = not state.tickets and self._decide(spent())

    def _follow(self, budget: Spending, *, changed: bool) -> None:
        """Drop the trained policy's runs if the population has moved on since."""
        confirmation, population, interim = self.confirmation, self.state.population, self._interim
        if (age := population.episodes + population.births) == confirmation.age:
            return
        if interim is None:
            confirmation.forget()
            if changed:
                self._choose_rates(budget)
        elif self._differs_from(interim.policy):
            confirmation.retest(confirmation.runs[BEFORE])
        confirmation.age, confirmation.reward_value, self._policies = age, population.reward_value, {}

    def _policy(self, side: Side) -> Policy:
        if not self._policies:
            trained = freeze(self.state.population)
            self._policies = {BEFORE: self.starting, BOTH: self.starting, AFTER: trained}
            self._policies |= {side_at(rate): trained.at(rate) for rate in self.confirmation.rates}
        return self._policies[side]

    def _for_test(self, budget: Spending, *, changed: bool) -> tuple[Side, int] | None:
        """Each policy goes first in every other pair, so that drift and warm caches favour neither."""
        confirmation = self.confirmation
        pair, second = divmod(confirmation.planned, 2)
        if pair >= confirmation.until:
            return None
        alone = not changed or (not second and pair in confirmation.runs[BEFORE])
        runs = 1 if alone or second else 2 if pair or self.valset else 2 * FEWEST_PAIRS
        if not budget.affords(runs if second or pair < FEWEST_PAIRS or self._test_first else runs + self._owed(pair)):
            return None
        confirmation.planned += 2 if alone else 1
        return BOTH if not changed else AFTER if alone or second != pair % 2 else BEFORE, pair

    @property
    def _test_first(self) -> bool:
        return not (self._wants_frontier or self.confirmation.settled)

    def _owed(self, pair: int) -> int:
        """The frontier's runs for this pair and for those under way. A row counts once every rate has played it."""
        confirmation = self.confirmation
        order = [AFTER, *map(side_at, confirmation.rates)]
        under_way = sum(len(order) - 1 - order.index(t.side) for t in self.state.tickets if t.side in order)
        return under_way + sum(len(confirmation.rates_lacking(each)) for each in (pair, *confirmation.waiting))

    def _for_frontier(self, budget: Spending) -> tuple[Side, int] | None:
        confirmation = self.confirmation
        for_test = max(0, 2 * confirmation.most_pairs - confirmation.planned) if self._test_first else 0
        if not (confirmation.waiting and budget.affords(1 + for_test)):
            return None
        pair = confirmation.waiting.pop(0)
        return side_at(confirmation.rates_lacking(pair)[0]), pair

    def _decide(self, budget: Spending) -> bool:
        """True if a gain is confirmed with enough left to train and test again."""
        confirmation, population, interim = self.confirmation, self.state.population, self._interim
        comparison = confirmation.comparison()
        confirmed = bool(comparison and comparison.confirmed)
        confirmation.kept_start = self.changed and not (confirmed or interim)
        if interim and not confirmed:
            confirmation.runs[AFTER], confirmation.age = interim.runs, None
            return False
        confirmation.interim = None
        if interim or not confirmed or confirmation.rates or not budget.affords(2 * confirmation.until):
            return False
        policy = self._policy(AFTER)
        confirmation.interim = Interim(policy, dict(confirmation.runs[AFTER]), population.quoted_rows(policy.agents))
        self._return_rows(max(tuning.GUARD_ROWS, confirmation.until))
        return True

    def _return_rows(self, kept: int) -> None:
        """Give training the held-out rows that no test will reach, if it has been through its own."""
        curriculum, rows = self.state.curriculum, self.confirmation.rows
        if curriculum and curriculum.held_out and curriculum.played >= curriculum.examples:
            self.returned.update(request_of(self._examples[row]) for row in rows[kept:])
            curriculum.held_out = [n for n in curriculum.held_out if request_of(self.trainset[n]) not in self.returned]
            del rows[kept:]
