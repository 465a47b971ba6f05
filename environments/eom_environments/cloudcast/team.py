"""Six roles that improve one program, and the state of their work."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolCall
from pydantic import PositiveInt

from eom_environments.cloudcast.evaluator import Evaluator
from eom_environments.cloudcast.tools import COMPILES, PROGRAM_RULES, workspace_tools
from eom_environments.cloudcast.workspace import Snapshot, Workspace
from eom_environments.options import Options
from eom_environments.searches import SearchState
from eom_environments.workers import in_steps, speak
from langgraph_eom import Role, report_reward

GOAL = "Improve a program that plans a broadcast between cloud regions, so that its egress cost is lowest."
ROUNDS = 30
STEPS_PER_ROUND = 22
EVALUATIONS_PER_ROUND = 3
FAILURES_PER_ROUND = 3
_CODE_BLOCK = re.compile(r"^```\w*[ \t]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


class State(SearchState):
    """A round runs from reading the best program to the finalizer's summary. A shared episode is one round.

    Attributes:
        evaluations: How many this episode may spend.
        result: What the latest tool returned.
        failures: This round's programs that were incomplete or did not compile.
    """

    evaluations: PositiveInt = ROUNDS * EVALUATIONS_PER_ROUND
    work: Snapshot | None = None
    spent_in_round: int = 0
    result: str = ""
    broken: bool = False
    failures: int = 0

    @property
    def stuck(self) -> bool:
        return self.broken and self.failures >= FAILURES_PER_ROUND

    def checked(self, *, works: bool) -> dict[str, Any]:
        return {"broken": not works, "failures": self.failures + (not works)}


def step_limit(evaluations: int) -> int:
    return STEPS_PER_ROUND * math.ceil(evaluations / EVALUATIONS_PER_ROUND)


# Each role's condition as text and as a predicate, its tools, and its first prompt.
_TEAM: dict[str, tuple[str, Callable[[State], bool], list[str], str]] = {
    "reader": (
        "Nobody has read the program in this round.",
        lambda state: state.last in ("", "finalizer"),
        ["read_program"],
        "Say in two sentences how the program works, and where it wastes money.",
    ),
    "planner": (
        "There is no plan for the next change.",
        lambda state: state.last in ("reader", "evaluator") and state.spent_in_round < EVALUATIONS_PER_ROUND,
        [],
        "Propose one change to the algorithm, in three sentences and without code.",
    ),
    "implementer": (
        "A plan is still to be carried out, or the program does not compile.",
        lambda state: state.last == "planner" or (state.broken and not state.stuck),
        ["write_program"],
        "Carry out the plan, and repair any error.",
    ),
    "builder": (
        "The program has changed and has not been compiled.",
        lambda state: state.last == "implementer" and not state.broken,
        ["build_program"],
        "If there is an error, say in one sentence how to repair it.",
    ),
    "evaluator": (
        "The program has changed and has not been evaluated.",
        lambda state: state.last in ("implementer", "builder") and not state.broken,
        ["evaluate_program"],
        "Say in two sentences what the result shows.",
    ),
    "finalizer": (
        "The program has been evaluated or cannot be repaired, and this round should end.",
        lambda state: state.last == "evaluator" or state.stuck,
        [],
        "Sum up in three sentences, for the next round, what worked and what did not.",
    ),
}


def roles(options: Options) -> list[Role]:
    def role(name: str, text: str, predicate: Callable[[State], bool], tools: list[str], prompt: str) -> Role:
        duty = f"You are the {name} in a team. {GOAL}"
        duty += f"\n{PROGRAM_RULES}" if name in ("planner", "implementer") else ""
        if name == "implementer":
            duty += "\nReply with the whole new program, without examples of its use, in one ```python block."
        # The program is in the graph's state, so a replay has its own. Its evaluations are counted like any other.
        return Role(name, options.when(text, predicate), prompt, instructions=duty, tools=tools, repeatable=True)

    return [role(name, *member) for name, member in _TEAM.items()]


@dataclass(frozen=True)
class Team:
    model: BaseChatModel
    evaluator: Callable[[], Evaluator]
    training: Callable[[], Workspace]

    def workspace(self, state: State) -> Workspace:
        if state.shared:
            return self.training().fork(state.work)
        return Workspace.restored(self.evaluator(), state.work, state.evaluations)

    def brief(self, state: State) -> str:
        assert state.work is not None
        return state.with_notes(f"The last working program: {state.work.previous.evaluation}")

    def is_over(self, state: State) -> bool:
        if state.steps >= step_limit(state.evaluations):
            return True
        spent = state.spent >= state.evaluations or self.workspace(state).exhausted
        return (spent and state.last != "evaluator") or (state.shared and state.last == "finalizer")

    def workers(self) -> dict[str, Any]:
        return {
            "reader": self.read,
            "planner": self.plan,
            "implementer": self.implement,
            "builder": in_steps(State, self.build, self.comment),
            "evaluator": in_steps(State, self.evaluate, self.comment),
            "finalizer": self.finalize,
        }

    def read(self, state: State) -> dict[str, Any]:
        source = workspace_tools(self.workspace(state))["read_program"].invoke({})
        return state.noting(speak(self.model, self.brief(state), _fenced(source)))

    def plan(self, state: State) -> dict[str, Any]:
        return state.noting(speak(self.model, self.brief(state)))

    def implement(self, state: State) -> dict[str, Any]:
        """Code comes in a block, not in a tool call's JSON, which models escape badly."""
        workspace = self.workspace(state)
        blocks = _CODE_BLOCK.findall(speak(self.model, _fenced(workspace.program), self.brief(state)))
        if not blocks:
            note = "Not written: the reply had no complete code block. If it was cut off, write a shorter program."
            return state.noting(note) | state.checked(works=False)
        source = max(blocks, key=len)
        result = workspace_tools(workspace)["write_program"].invoke({"source": source})
        written = workspace.program == source
        note = _fenced(source) if written else result
        return state.noting(note) | {"work": workspace.snapshot()} | state.checked(works=written)

    def build(self, state: State) -> dict[str, Any]:
        result = workspace_tools(self.workspace(state))["build_program"].invoke({})
        return {"result": result} | state.checked(works=result == COMPILES)

    def evaluate(self, state: State) -> dict[str, Any]:
        workspace = self.workspace(state)
        tool = workspace_tools(workspace)["evaluate_program"]
        result = tool.invoke(ToolCall(type="tool_call", id="evaluation", name=tool.name, args={}))
        if state.shared:
            report_reward(result.artifact["reward"])
        counts = {"spent": state.spent + 1, "spent_in_round": state.spent_in_round + 1}
        return {"result": result.text, "work": workspace.snapshot(), **counts}

    def comment(self, state: State) -> dict[str, Any]:
        if state.result == COMPILES:
            return state.noting(COMPILES)  # With nothing to repair, a model only rambles.
        return state.noting(f"{state.result}\n{speak(self.model, self.brief(state), f'Result: {state.result}')}")

    def finalize(self, state: State) -> dict[str, Any]:
        summary, workspace = speak(self.model, self.brief(state)), self.workspace(state)
        workspace.restore_best()
        next_round = {"notes": {"finalizer": summary}, "work": workspace.snapshot(), "spent_in_round": 0}
        return state.noting(summary) | next_round | {"broken": False, "failures": 0}


def _fenced(source: str) -> str:
    return f"```python\n{source}\n```"
