"""How a novice is paid: only the difference that it makes, counted in typical differences."""

from dataclasses import dataclass, field

MAX_TRIES = 6
# One lucky replay must not win a trial alone.
LARGEST_PAY = 1.4
# A lead that wins this share of the next differences needs no more than the smallest lead.
TRUSTED_SHARE = 0.56
BAR_PER_DOUBT = 14.0
# Unpaired episodes share no luck, so each says less.
UNPAIRED_WEIGHT = 0.35


@dataclass
class Tally:
    """A total and a count, which can be made to fade."""

    total: float = 0.0
    count: float = 0.0

    def add(self, value: float, weight: float = 1.0, keep: float = 1.0) -> None:
        self.total = self.total * keep + value * weight
        self.count = self.count * keep + weight

    def mean(self, prior: float = 0.0, strength: float = 0.0) -> float:
        return (self.total + prior * strength) / (self.count + strength)


@dataclass
class Trial:
    """A novice's record so far.

    Attributes:
        tries: How often it has been replayed on each training example.
        won: The examples on which it beat the incumbent.
        checks: Replays where the incumbent did well, which is where a novice could do harm.
        unpaired: Whether it acts in episodes of its own, because it cannot be replayed.
    """

    tries: dict[int, int] = field(default_factory=dict)
    won: list[int] = field(default_factory=list)
    checks: int = 0
    unpaired: bool = False
    with_novice: Tally = field(default_factory=Tally)
    without: Tally = field(default_factory=Tally)
    unpaired_pay: float = 0.0

    def unpaired_lead(self, deviation: float) -> float:
        """The lead that the two groups of episodes would give if they were matched in pairs."""
        ours, theirs = self.with_novice, self.without
        if not (ours.count and theirs.count and deviation):
            return 0.0
        pairs = 2 * ours.count * theirs.count / (ours.count + theirs.count)
        return UNPAIRED_WEIGHT * pairs * (ours.mean() - theirs.mean()) / (2 * deviation)


@dataclass
class Evidence:
    """What all trials so far say about how far a lead can be trusted.

    Attributes:
        size: The typical size of a difference. Weighted by size, so that jitter does not count.
        wins: How often a difference favoured the novice; `leader_wins` counts only novices already ahead.
        last_seated: The count of replays, and of episodes, when a novice last won a seat.
        noisy: Whether the same agents have ever scored differently on the same example.
        examples: The size of the training set.
    """

    size: Tally = field(default_factory=Tally)
    wins: Tally = field(default_factory=Tally)
    leader_wins: Tally = field(default_factory=Tally)
    replays: int = 0
    differences: int = 0
    last_seated: tuple[int, int] = (0, 0)
    noisy: bool = False
    examples: int = 0

    def pay(self, difference: float, lead: float) -> float:
        """What a novice that is `lead` ahead earns for one replay."""
        self.replays += 1
        if not difference:
            return 0.0
        self.differences += 1
        self.size.add(abs(difference), weight=abs(difference), keep=0.95)
        pay = round(max(-LARGEST_PAY, min(LARGEST_PAY, difference / self.size.mean())), 6)
        self.wins.add(pay > 0, weight=abs(pay), keep=0.99)
        if lead > 0.5:
            self.leader_wins.add(pay > 0, weight=abs(pay), keep=0.98)
        return pay

    @property
    def doubt(self) -> float:
        """Above zero when leads do not hold: noise is high, or most rewrites hurt."""
        holds = self.leader_wins.mean(prior=self.wins.mean(0.5, 4) + 0.08, strength=20)
        return max(0.0, TRUSTED_SHARE - holds)

    def bar(self, smallest: float) -> float:
        """The lead that wins a trial."""
        return smallest + BAR_PER_DOUBT * self.doubt

    def convinced(self, trial: Trial, lead: float, smallest: float) -> bool:
        if trial.with_novice.count:
            return lead >= self.bar(smallest) and min(trial.with_novice.count, trial.without.count) >= 5
        if not self.noisy and len(trial.tries) >= self.examples > 0:
            # It has met every example, and meeting them again would say the same.
            return lead > 0 and bool(trial.won)
        broad = len(trial.won) >= min(2, self.examples) and trial.checks >= 2
        return broad and lead >= self.bar(smallest)
