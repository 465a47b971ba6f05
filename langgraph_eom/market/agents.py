"""Agents, and the cases they learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Literal, Self

from langgraph_eom.market import tuning

Origin = Literal["founder", "exploitation", "exploration"]
Kind = Literal["nearest", "examples", "rewrite", "lessons", "absorb", "merge", "shorter"]
# Examples that must serve every request are many more than the nearest.
STANDING = (tuning.EXAMPLES_SHOWN + 1) ** 2


def main_seat(role: str, model: str | None) -> str:
    """The seat that a founder takes: one for each model of a role."""
    return role if model is None else f"{role}:{model}"


@dataclass(frozen=True)
class Solved:
    """A request with its right `answer`, or else with the `feedback` on a wrong one. A policy holds it masked.

    Attributes:
        tools: The names of those that were called on the way to the answer.
        arguments: Those of the call, as JSON, if there was just one.
        row: Its position in the training set, which a policy does not keep.
    """

    request: str
    saw: str = ""
    answer: str = ""
    feedback: str = ""
    tools: str = ""
    arguments: str = ""
    row: int | None = None

    @property
    def text(self) -> str:
        parts = {"Input": self.request, "Previous step": self.saw, "Tools called": self.tools}
        parts |= {"Arguments": self.arguments.removeprefix("{}"), "Output": self.answer, "Feedback": self.feedback}
        return "\n".join(f"{label}: {text}" for label, text in parts.items() if text)

    def fits(self, max_prompt_chars: int) -> bool:
        """Whether there is room for as many such as a request gets."""
        return len(self.text) * tuning.EXAMPLES_SHOWN <= max_prompt_chars


def standing_among(examples: Sequence[Solved]) -> int:
    """Standing examples show what the answers are, which is worth its tokens only where they recur."""
    answers = [example.tools or example.answer for example in examples if example.answer]
    return STANDING if len(set(answers)) < len(answers) else 0


def spread_over_answers(examples: Iterable[Solved]) -> list[Solved]:
    """The first example of each answer, then the second of each, and so on. Those with only feedback are left out."""
    groups: dict[str, list[Solved]] = {}
    for example in examples:
        if example.answer:
            groups.setdefault(example.tools or example.answer, []).append(example)
    return [example for example in chain.from_iterable(zip_longest(*groups.values())) if example]


@dataclass
class KindRecord:
    """How many children of a kind won their trials, and what all of them cost to write and to try, in steps."""

    wins: int = 0
    cost: float = 0.0


@dataclass(frozen=True)
class Agent:
    """A wake-up condition, a prompt, a bid and a wealth.

    Attributes:
        name: The role's name and a number, unique within an economy.
        role: The role's name.
        seat: The place it holds or is on trial for: its `main_seat`, or a specialist's own name.
        when: The condition as text; `None` if the role has a predicate or no condition.
        priced: False until the novice rule has set its bid.
        born: The number of episodes settled before its birth.
        model: Its key in the role's `models`; `None` if the role lists none.
        kind: How it was made from its parent; `None` for a founder, and for the child of a user's function.
        examples: Those nearest to each request follow its prompt. `current_agent()` has only those, and has them
            at the end of `prompt` too.
        standing: How many of its examples, spread over their answers, every request gets before the nearest.
    """

    name: str
    role: str
    seat: str
    prompt: str = ""
    when: str | None = None
    instructions: str = ""
    bid: float = 0.0
    priced: bool = True
    wealth: float = 0.0
    parent: str | None = None
    origin: Origin = "founder"
    born: int = 0
    model: str | None = None
    kind: Kind | None = None
    examples: tuple[Solved, ...] = field(default=(), repr=False)
    standing: int = field(default=0, repr=False)

    def __hash__(self) -> int:
        """Auctions key everything by agent, and hashing all its examples each time would be slow."""
        return hash(self.name)

    @property
    def system_prompt(self) -> str:
        """The role's fixed instructions, then the evolved prompt."""
        return "\n\n".join(part for part in (self.instructions, self.prompt) if part)

    @property
    def specialist(self) -> bool:
        return self.seat != main_seat(self.role, self.model)

    def revised(self, *, prompt: str | None = None, when: str | None = None) -> Self:
        """A copy with a new prompt, a new condition or both: what a mutator returns."""
        if not all(text is None or isinstance(text, str) for text in (prompt, when)):
            raise TypeError("A revised `prompt` or `when` must be text, because a policy is data.")
        return replace(self, prompt=self.prompt if prompt is None else prompt, when=self.when if when is None else when)


@dataclass(frozen=True)
class Case:
    """One step that an agent took, and how the episode turned out. A mutator gets it with personal details masked.

    Attributes:
        task: The request that the step served.
        saw: What the previous step added; empty on the first step.
        output: What this step added.
        path: The roles that acted in the episode, in order.
        reward: The episode's reward, step rewards included.
        success: Whether that reward was a good one for this economy.
        example: The task's position in the training set; -1 if it was in an earlier one; `None` for live feedback.
        transcript: The step's model calls, tool calls and writes to the state; empty for live feedback.
        earlier_turns: The episode's latest requests before `task`.
    """

    task: str
    saw: str
    output: str
    path: tuple[str, ...]
    reward: float
    feedback: str = ""
    success: bool = False
    example: int | None = None
    transcript: str = ""
    earlier_turns: tuple[str, ...] = ()

    @property
    def live(self) -> bool:
        return self.example is None
