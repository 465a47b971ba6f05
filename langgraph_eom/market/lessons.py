"""Distillation: predict the model's routing answer locally, and know when not to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from langgraph_eom.market.kernel import Array, Points, Regression, Situation

MAX_LESSONS = 1536
MIN_SITUATIONS = 12
NOISE = 0.05
# A prediction is trusted from the margin at which left-out lessons are got right this often.
AGREEMENT = 0.995
MIN_MARGIN = 0.25
# Input is unfamiliar if it is further from every lesson than all but this share of lessons are.
STRANGERS = 0.02


@dataclass(frozen=True)
class Lesson:
    """The role that the model chose in a situation; "" if it chose none."""

    situation: Situation
    favourite: str


@dataclass(frozen=True)
class Lessons:
    lessons: tuple[Lesson, ...] = ()
    spread: float = 1.0

    def adding(self, lesson: Lesson) -> "Lessons":
        return replace(self, lessons=(*self.lessons[1 - MAX_LESSONS :], lesson))

    @cached_property
    def _student(self) -> "_Student | None":
        votes: dict[Situation, Counter[str]] = defaultdict(Counter)
        for lesson in self.lessons:
            votes[lesson.situation][lesson.favourite] += 1
        return _Student(votes, self.spread) if len(votes) >= MIN_SITUATIONS else None

    def familiar(self, situation: Situation) -> bool:
        return self._student is not None and self._student.familiar(Points([situation]))

    def favourite(self, situation: Situation) -> str | None:
        """What the model would choose in a familiar situation; `None` if that is too close to call."""
        return self._student.favourite(Points([situation])) if self._student else None


class _Student:
    def __init__(self, votes: dict[Situation, Counter[str]], spread: float) -> None:
        self._spread = spread
        self._roles = sorted({"", *(role for counter in votes.values() for role in counter)})
        shares = np.array([[c[role] / c.total() for role in self._roles] for c in votes.values()])
        counts = np.array([float(counter.total()) for counter in votes.values()])
        self._points = Points(list(votes))
        self._regression = Regression(self._points, shares, counts, spread, NOISE)
        self._margin = _trusted_margin(self._regression.held_out(), shares)
        tasks, latests = self._points.distances(self._points)
        # A task recurs at each of its steps, which says nothing of how near a new task would be.
        self._reach = (_reach(np.where(tasks < 1e-4, np.inf, tasks)), _reach(latests + np.diag(counts * np.inf)))

    def familiar(self, here: Points) -> bool:
        nearest = (float(distances.min()) for distances in here.distances(self._points))
        within = all(distance <= reach for distance, reach in zip(nearest, self._reach, strict=True))
        return within and here.stages[0] in self._points.stages

    def favourite(self, here: Points) -> str | None:
        shares = here.likeness(self._points, self._spread) @ self._regression.weights
        return self._roles[int(shares.argmax())] if _margins(shares)[0] >= self._margin else None


def _margins(shares: Array) -> Array:
    ordered = np.sort(np.pad(shares, ((0, 0), (1, 0))), axis=1)
    margins: Array = ordered[:, -1] - ordered[:, -2]
    return margins


def _trusted_margin(predicted: Array, actual: Array) -> float:
    margins = _margins(predicted)
    surest_first = np.argsort(-margins, kind="stable")
    right = actual[np.arange(len(actual)), predicted.argmax(axis=1)][surest_first]
    trusted = np.flatnonzero(np.cumsum(right) >= AGREEMENT * np.arange(1, len(right) + 1))
    return max(MIN_MARGIN, float(margins[surest_first[trusted[-1]]])) if trusted.size else np.inf


def _reach(distances: Array) -> float:
    nearest = distances.min(axis=1)
    nearest = nearest[np.isfinite(nearest)]
    return 1e-3 + (float(np.quantile(nearest, 1 - STRANGERS)) if nearest.size else 0.0)
