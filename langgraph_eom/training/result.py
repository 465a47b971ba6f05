"""What a training run came to."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph_eom.estimates import Estimate
from langgraph_eom.market.agents import Agent
from langgraph_eom.policy import Policy
from langgraph_eom.training.evaluation import Comparison
from langgraph_eom.training.state import RunState
from langgraph_eom.usage import PHASES, Usage


@dataclass(frozen=True)
class TrainingResult:
    """Attributes:
    policy: The policy to serve: the trained one, or the starting one if validation scored that higher.
    trained: The trained policy, even then.
    before: The starting policy's mean reward on `valset`; without one, that of the first training episodes.
    after: The same for `policy`; without a `valset`, that of the last training episodes.
    validation: The trained policy against the starting one on `valset`.
    curve: (actions so far, mean reward) over the training examples as they came up in turn.
    lineage: The living agents, their ancestors and the latest dead, by name.
    troubles: How many jobs failed, by cause. Only a "worker error" is charged to agents.
    stopped: Why training ended.
    """

    policy: Policy = field(repr=False)
    trained: Policy = field(repr=False)
    starting: Policy = field(repr=False)
    before: float | None
    after: float | None
    validation: Comparison | None
    usage: Usage
    seconds: float
    curve: tuple[tuple[int, float], ...] = field(repr=False)
    lineage: Mapping[str, Agent] = field(repr=False)
    troubles: Mapping[str, int]
    stopped: str

    @classmethod
    def of(cls, state: RunState, starting: Policy, trained: Policy) -> "TrainingResult":
        population, policy = state.population, trained
        validated = state.phase == "done" and state.before.keys() & state.after.keys()
        validation = Comparison.of(state.before, state.after) if validated else None
        before, after = (Estimate.of(scores).mean if scores else None for scores in state.curve.ends())
        if validation:
            before, after = validation.before.mean, validation.after.mean
            if after < before:
                policy, after = replace(starting, code=trained.code), before
        return cls(
            policy=policy,
            trained=trained,
            starting=starting,
            before=before,
            after=after,
            validation=validation,
            usage=state.usage,
            seconds=state.seconds,
            curve=tuple((actions, total / count) for actions, total, count in state.curve.points),
            lineage=population.dead | {name: account.snapshot() for name, account in population.accounts.items()},
            troubles={str(cause): count for cause, count in state.troubles.items()},
            stopped=state.stopped,
        )

    @property
    def kept_starting_policy(self) -> bool:
        return self.policy is not self.trained

    @property
    def significant(self) -> bool | None:
        """Whether validation shows a gain that is distinguishable from noise; `None` without validation."""
        return None if self.validation is None else self.validation.significant and self.validation.gain.mean > 0

    @property
    def diffs(self) -> dict[str, str]:
        """Each new agent's prompt and condition, as a diff from its role's agent at the start."""
        first = {agent.role: agent for agent in reversed(self.starting.agents)}
        changed = (agent for agent in self.policy.agents if agent.name not in self.starting.by_name)
        return {agent.name: agent_diff(first[agent.role], agent) for agent in changed}

    def summary(self) -> dict[str, Any]:
        """The figures, as JSON values."""
        gain = self.validation.gain if self.validation else None
        return {
            "before": self.before,
            "after": self.after,
            "measured_on": "validation" if self.validation else "training",
            "gain": gain and {"mean": gain.mean, "low": gain.low, "high": gain.high, "examples": gain.count},
            "p_value": self.validation and self.validation.p_value,
            "significant": self.significant,
            "kept_starting_policy": self.kept_starting_policy,
            "version": self.policy.version,
            "episodes": self.usage.episodes,
            "actions": self.usage.actions,
            "cost": {phase: vars(getattr(self.usage, phase)) for phase in PHASES},
            "seconds": self.seconds,
            "troubles": dict(self.troubles),
            "stopped": self.stopped,
        }


def agent_diff(old: Agent, new: Agent) -> str:
    def lines(agent: Agent) -> list[str]:
        return [*(f"when: {line}" for line in (agent.when or "").splitlines()), *agent.prompt.splitlines()]

    return "\n".join(difflib.unified_diff(lines(old), lines(new), old.name, new.name, lineterm="", n=2))
