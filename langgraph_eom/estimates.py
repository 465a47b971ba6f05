"""Means, intervals, and whether a paired difference could be luck."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Student's t at 97.5% for 1 to 4 degrees of freedom; a series takes over from there.
_T_FEW = (12.706, 4.303, 3.182, 2.776)
_SIGN_FLIPS = 4000


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, which is the mean alone for a single value."""

    mean: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        mean, count = statistics.fmean(values), len(values)
        margin = _t_quantile(count - 1) * statistics.stdev(values) / math.sqrt(count) if count > 1 else 0.0
        return cls(mean, mean - margin, mean + margin, count)

    def __str__(self) -> str:
        return f"{self.mean:.3g} ({self.low:.3g} to {self.high:.3g})"


def _t_quantile(freedom: int) -> float:
    if freedom <= len(_T_FEW):
        return _T_FEW[freedom - 1]
    return 1.96 + 2.3723 / freedom + 2.8227 / freedom**2 + 2.556 / freedom**3


def chance_of_luck(differences: Sequence[float]) -> float:
    """The two-sided p-value of a sign-flip test, which holds for few examples and for 0-or-1 rewards."""
    changed = np.array([difference for difference in differences if difference])
    if not changed.size:
        return 1.0
    rng, observed = np.random.default_rng(0), abs(changed.sum()) * (1 - 1e-9)
    as_large = sum(abs(changed @ rng.choice((-1, 1), changed.size)) >= observed for _ in range(_SIGN_FLIPS))
    return float(as_large + 1) / (_SIGN_FLIPS + 1)
