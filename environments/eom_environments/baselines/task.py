"""A task as a complete agent meets it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool

from eom_environments.chat import question

State = dict[str, Any]


@dataclass(frozen=True)
class Desk:
    """What one conversation starts from.

    Attributes:
        changes: What the tools have changed in the task's state.
        exhausted: Whether the task's evaluations are spent.
    """

    brief: str
    tools: Sequence[BaseTool] = ()
    changes: Callable[[], State] = dict
    exhausted: Callable[[], bool] = bool


def _question_alone(state: State) -> Desk:
    return Desk(question(state))


@dataclass(frozen=True, kw_only=True)
class Task:
    """What the baselines need to know of an environment.

    Attributes:
        calls: The model calls that one example may take: as many as the partial agents have steps.
        calls_per_attempt: What each sample, and each turn in a debate, gets of them.
        desk: From an example's inputs, with the changes so far. It is never given the example's outputs.
        vote: The final answer in a reply, for a majority vote. Without it, the model picks a reply.
        merit: Set for a search, whose inputs have a number of `evaluations`: ranks states by their results.
    """

    instructions: str
    calls: int
    calls_per_attempt: int = 1
    desk: Callable[[State], Desk] = _question_alone
    vote: Callable[[str], str | None] | None = None
    merit: Callable[[Mapping[str, Any]], float] | None = None
