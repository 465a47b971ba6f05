"""Jobs go out with all they need, and reports come back as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from langgraph_eom.common.usage import Allowance, Usage
from langgraph_eom.langsmith.datasets import Examples, plain_examples
from langgraph_eom.market.births import Review, Rewrite
from langgraph_eom.market.episodes import Episode, Outcome
from langgraph_eom.market.population import BirthOrder
from langgraph_eom.policy import Policy
from langgraph_eom.training.curriculum import Plan
from langgraph_eom.training.runners.failures import Trouble

Example = Mapping[str, Any]
RewardFunction = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class TrainJob:
    """Play an example under `policy`, with the replays that `plan` asks for."""

    episode: str
    example: Example
    policy: Policy
    version: str
    plan: Plan
    allowance: Allowance = field(default_factory=Allowance)


@dataclass(frozen=True)
class ScoreJob:
    """Play an example as `policy` would be served; without one, as the graph stands. `unseen` is the session's."""

    episode: str
    example: Example
    policy: Policy | None
    index: int
    allowance: Allowance = field(default_factory=Allowance)
    unseen: bool = False


@dataclass(frozen=True)
class BirthJob(BirthOrder):
    """Have the mutator write a child."""

    allowance: Allowance = field(default_factory=Allowance)


Job = TrainJob | ScoreJob | BirthJob


@dataclass(frozen=True)
class Score:
    """`value` is `None` if a worker or the reward raised. `expected` and `got` are for a reviewer to read."""

    index: int
    value: float | None
    episode: Episode
    feedback: str = ""
    expected: str = ""
    got: str = ""
    kind: Literal["score"] = "score"

    @property
    def wakeups(self) -> int:
        """How many of its auctions the wake-up model settled."""
        return sum(step.woken_by == "model" for step in self.episode.steps)


@dataclass(frozen=True)
class Report:
    """What came of a job. With no `result`, it met a `trouble` or else ran out of budget."""

    result: Annotated[Outcome | Rewrite | Review | Score, Field(discriminator="kind")] | None
    usage: Usage = field(default_factory=Usage)
    trouble: Trouble | None = None

    @property
    def whole_episodes(self) -> float:
        """How many whole episodes its cost amounts to; a replay is a part of one."""
        if isinstance(self.result, Outcome) and self.usage.episodes > 1:
            return min(self.usage.episodes, max(1.0, self.usage.actions / max(1, len(self.result.episode.steps))))
        return float(isinstance(self.result, Outcome | Score))


def examples_from(dataset: Examples, name: str) -> list[Example]:
    examples = plain_examples(dataset)
    if not examples:
        raise ValueError(f"`{name}` is empty.")
    return examples
