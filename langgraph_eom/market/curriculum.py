"""Which example to play next, and which novices to try on it."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random

from langgraph_eom.market.auction import draw_on_trial
from langgraph_eom.market.births import MAX_TRIES
from langgraph_eom.market.episodes import Outcome
from langgraph_eom.market.evolution import worth_trying
from langgraph_eom.market.novices import lead
from langgraph_eom.market.population import Account, Population

REVISIT_SHARE = 0.9
# Learned routes need new examples, so they leave less of the budget to revisits.
REVISIT_SHARE_WHILE_ROUTING = 0.4
TELLING_PER_SEAT = 64
REMEMBERED_SCORES = 1024


@dataclass(frozen=True)
class Plan:
    """One training episode.

    Attributes:
        fresh: Whether the example came up in turn, so that its reward is a fair sample.
        challengers: Novices to replay, most deserving first; at most `replays` of them are.
        on_trial: Novices that act in the episode itself.
    """

    example: int
    fresh: bool
    challengers: tuple[str, ...] = ()
    replays: int = 0
    on_trial: tuple[str, ...] = ()


@dataclass
class Curriculum:
    """Cycles through the examples, returning to those on which novices and incumbents differed.

    Attributes:
        revisit: False if some role is unrepeatable, so that examples only ever come up in turn.
        telling: For each seat, how well each example has lately told its agents apart.
    """

    examples: int
    shuffle: bool = True
    revisit: bool = True
    played: int = 0
    telling: dict[str, dict[int, float]] = field(default_factory=dict)
    scores: dict[int, tuple[int, float]] = field(default_factory=dict)
    again: list[int] = field(default_factory=list)

    def plan(self, population: Population, running: Sequence[Plan], replays: int, rng: Random) -> Plan:
        novices = population.novices
        on_trial = draw_on_trial([n.agent for n in novices if n.trial and n.trial.unpaired], rng)
        paired = [n for n in novices if n.trial and not n.trial.unpaired and replays and worth_trying(population)]
        booked = [(name, plan.example) for plan in running for name in plan.challengers[: plan.replays]]
        load, booked_on = Counter(name for name, _ in booked), Counter(booked)
        paired.sort(
            key=lambda n: (1 + load[n.agent.name]) / (1 + max(0, lead(population, n))) ** 1.5 + rng.random() / 50
        )

        def tries(novice: Account, example: int) -> int:
            assert novice.trial is not None
            return novice.trial.tries.get(example, 0) + booked_on[novice.agent.name, example]

        noisy = population.evidence.noisy
        limit = MAX_TRIES if noisy else 1
        share = REVISIT_SHARE_WHILE_ROUTING if population.experience.informative else REVISIT_SHARE
        telling = self.telling.get(paired[0].agent.seat, {}) if paired else {}
        options = [example for example in telling if tries(paired[0], example) < limit]
        if fresh := not (self.again or (self.revisit and options and rng.random() < share)):
            example = self._next_in_turn(population.seed)
            paired = [novice for novice in paired if noisy or not tries(novice, example)]
        else:
            busy = Counter(plan.example for plan in running)
            example = (
                self.again.pop()
                if self.again
                else max(options, key=lambda option: telling[option] / (1 + busy[option] / 3) + rng.random() / 10)
            )
            paired = [n for n in paired if example in self.telling.get(n.agent.seat, {}) and tries(n, example) < limit]
        names = tuple(novice.agent.name for novice in paired)
        return Plan(example, fresh, names, min(replays, len(names)), on_trial)

    def _next_in_turn(self, seed: int) -> int:
        epoch, position = divmod(self.played, self.examples)
        self.played += 1
        return _shuffled(seed, epoch, self.examples)[position] if self.shuffle else position

    def note(self, population: Population, outcome: Outcome, score: float) -> None:
        """Learn from an outcome that is about to be settled."""
        assert outcome.example is not None
        self._note_noise(population, outcome, score)
        size = population.evidence.size
        clear = 0.3 * size.mean() if size.count else 0.0
        differed: dict[str, bool] = {}
        for replay in outcome.replays:
            if (novice := population.accounts.get(replay.novice)) and replay.score is not None:
                seat = novice.agent.seat
                differed[seat] = differed.get(seat, False) or abs(replay.score - score) > clear
        for seat, told in differed.items():
            telling = self.telling.setdefault(seat, {})
            weight = telling.pop(outcome.example, 0.0) / 2 + told
            if weight > 0.3:
                telling[outcome.example] = weight
            if len(telling) > TELLING_PER_SEAT:
                del telling[next(iter(telling))]
        for seat in self.telling.keys() - {account.agent.seat for account in population.accounts.values()}:
            del self.telling[seat]

    def _note_noise(self, population: Population, outcome: Outcome, score: float) -> None:
        """Where scores never vary by luck, a second try on an example is no new evidence."""
        assert outcome.example is not None
        if population.evidence.noisy:
            return
        path = zlib.crc32("|".join(step.agent for step in outcome.episode.steps).encode())
        last_path, last_score = self.scores.pop(outcome.example, (None, None))
        self.scores[outcome.example] = (path, score)
        if len(self.scores) > REMEMBERED_SCORES:
            del self.scores[next(iter(self.scores))]
        if last_path == path and last_score != score:
            population.evidence.noisy = True
            self.scores.clear()


@lru_cache(maxsize=2)
def _shuffled(seed: int, epoch: int, size: int) -> list[int]:
    return Random(f"{seed}:{epoch}").sample(range(size), size)
