"""The range of rewards seen so far, which frees the default rules from the user's units."""

from dataclasses import dataclass

MEMORY = 100


@dataclass
class Scale:
    """`mean` and `variance` follow roughly the last hundred rewards."""

    count: int = 0
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    def add(self, score: float) -> None:
        self.widen(score)
        self.count += 1
        rate, surprise = 1 / min(self.count, MEMORY), score - self.mean
        self.mean += rate * surprise
        self.variance = (1 - rate) * (self.variance + rate * surprise**2)

    def widen(self, score: float) -> None:
        self.low, self.high = (min(self.low, score), max(self.high, score)) if self.count else (score, score)

    @property
    def flat(self) -> bool:
        return self.high == self.low

    def worth(self, collected: float, shares: float = 1.0) -> float:
        """The sum of `shares` rewards in money: 0 for each worst reward, 1 for each best."""
        return 0.0 if self.flat else (collected - self.low * shares) / (self.high - self.low)

    def good(self, score: float) -> bool:
        return self.worth(score) >= self.worth(self.mean) - 1e-9 and (self.flat or score > self.low)
