"""The kinds of child that the library makes, with a chat model as the writer or with none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, NamedTuple, TypeVar

from langchain_core.runnables import Runnable

from langgraph_eom.common import templates
from langgraph_eom.common.effects import Steps
from langgraph_eom.market import tuning
from langgraph_eom.market.agents import STANDING, Agent, Case, Kind, spread_over_answers, standing_among
from langgraph_eom.market.kinds import ranked
from langgraph_eom.market.population import BirthOrder
from langgraph_eom.policy.masking import masked_case, masked_solved
from langgraph_eom.routing.likeness import likeness
from langgraph_eom.training import writing
from langgraph_eom.training.mutators import absorb
from langgraph_eom.training.notes import EXAMPLE_MARK, Parts

T = TypeVar("T")


class Draft(NamedTuple):
    """A child, the cases whose text went into it, and the episodes for which the team is then to have no other."""

    agent: Agent
    cases: tuple[Case, ...] = ()
    rest: int = 0


@dataclass
class Nursery:
    """Makes the child for one order, whose own cases are masked.

    Attributes:
        kind: The kind in hand, and `cost` what its writer was given to read, in steps. A failure is charged too.
    """

    order: BirthOrder
    writer: Runnable[Any, Any] | None
    kind: Kind | None = None
    cost: int = 1

    def child(self) -> Steps[Draft]:
        """Of the most promising kind that has something to offer this parent."""
        order, choice = self.order, self.order.choice
        rng = Random(repr((choice.seed, order.parent.name, [case.example for case in order.cases])))
        kinds, nearest = ranked(self._kinds(), choice.records, choice.on_trial, rng), choice.records.get("nearest")
        # Its early losses say little once there are many more examples than it has had plays.
        retry = nearest and not nearest.wins and nearest.cost * tuning.EXAMPLES_SHOWN < len(choice.solved)
        if retry and not order.parent.examples:
            kinds.sort(key=lambda kind: kind != "nearest")
        for kind in kinds:
            self.kind = kind
            if draft := (yield from self._written()) or self._unwritten(rng):
                return draft
        self.kind = None
        return Draft(order.parent)

    def _kinds(self) -> list[Kind]:
        order, allowed = self.order, self.order.choice.kinds
        kinds: list[Kind] = ["rewrite" if self.writer and "rewrite" in allowed else "absorb"]
        if order.new_prompt:
            kinds += ["lessons"] if self.writer else []
            # Live feedback asks for a child that answers it.
            if not any(case.live for case in order.cases):
                kinds = ["nearest", *kinds, "examples", "merge", "shorter"]
        return [kind for kind in kinds if kind in allowed]

    @property
    def _parts(self) -> Parts:
        return Parts.of(self.order.parent.prompt, self.order.template)

    @property
    def _pays_for_standing(self) -> bool:
        return self.order.choice.priced and self.order.parent.standing > 0

    def _with(self, parts: Parts, cases: Sequence[Case] = ()) -> Draft | None:
        parent = self.order.parent
        return Draft(parent.revised(prompt=parts.text), tuple(cases)) if parts.text != parent.prompt else None

    def _written(self) -> Steps[Draft | None]:
        order, parts, mate = self.order, self._parts, self.order.choice.mate
        if self.writer is None:
            return None
        if self.kind in ("rewrite", "lessons"):
            order = replace(order, cases=_contrasted(order))
            self.cost = max(1, len(order.cases))
            write = writing.rewritten if self.kind == "rewrite" else writing.with_new_lessons
            return Draft((yield from write(self.writer, order, parts)), order.cases)
        if self.kind == "merge" and mate:
            theirs = Parts.of(mate.prompt, order.template).own
            if parts.own != theirs and order.template not in (parts.own, theirs):
                return self._merged(mate, (yield from writing.combined(self.writer, order, parts.own, theirs)))
        # What the user wrote is shortened only where dollars count.
        wordy = len(parts.own) > (0 if order.choice.priced else len(order.template))
        if self.kind == "shorter" and wordy and not (parts.notes or self._pays_for_standing):
            return Draft((yield from writing.shortened(self.writer, order)))
        return None

    def _unwritten(self, rng: Random) -> Draft | None:
        order, parts, mate = self.order, self._parts, self.order.choice.mate
        if self.kind == "absorb":
            child = absorb(order.parent, order.cases)
            return Draft(child, order.cases) if child != order.parent else None
        if self.kind == "nearest":
            return self._nearest()
        if self.kind == "examples":
            return self._examples(rng)
        if self.kind == "merge" and mate:
            own = Parts.of(mate.prompt, order.template).own if parts.own == order.template else parts.own
            merged = self._merged(mate, own)
            is_new = _texts(merged.agent) not in (_texts(order.parent), _texts(mate))
            return merged if is_new else None
        if self.kind == "shorter" and self._pays_for_standing:
            return Draft(replace(order.parent, standing=order.parent.standing // 2))
        if self.kind == "shorter":
            notes, lessons = _half(parts.notes, rng), parts.lessons if parts.notes else _half(parts.lessons, rng)
            return self._with(Parts(parts.own, lessons, notes)) if parts.own or lessons or notes else None
        return None

    def _nearest(self) -> Draft | None:
        """More examples need no trial, only new rows. So while rows yield them, the team rests from other children."""
        parent, choice, earned = self.order.parent, self.order.choice, len(self.order.choice.solved)
        more_rows = choice.episodes < choice.rows and len(parent.examples) < tuning.EXAMPLES_KEPT
        if parent.examples:
            return Draft(parent, rest=len(parent.examples)) if more_rows else None
        answers = sum(bool(example.answer) for example in choice.solved)
        yielding = more_rows and answers > 0 and 2 * (answers + 1) >= choice.episodes
        # Too few are seldom near a request, and would lose the trial for all that come later.
        if yielding and (lacking := math.isqrt(min(choice.rows, tuning.EXAMPLES_KEPT)) - earned) > 0:
            return Draft(parent, rest=lacking)
        # Feedback that is the same for every request says nothing about any.
        varied = len({example.answer or example.feedback for example in choice.solved}) > 1
        if earned <= tuning.EXAMPLES_SHOWN or not varied or "nearest" in choice.on_trial:
            return None
        examples = tuple(map(masked_solved, choice.solved))
        return Draft(replace(parent, examples=examples, standing=standing_among(examples)), rest=yielding * earned)

    def _examples(self, rng: Random) -> Draft | None:
        """A new set in place of the old, with as many different answers as there is room for."""
        order, parts = self.order, replace(self._parts, notes=())
        spread = spread_over_answers(rng.sample(order.choice.solved, len(order.choice.solved)))
        if order.parent.examples or len(spread) <= tuning.EXAMPLES_SHOWN:
            return None
        cases, template = [], f"{order.parent.instructions}\n{order.template}"
        # Most rows are left to try them on.
        for earned in spread[: min(STANDING, len(spread) // 2)]:
            example = masked_solved(earned)
            longer = replace(parts, notes=(*parts.notes, templates.escaped(EXAMPLE_MARK + example.text, template)))
            if len(longer.text) <= order.choice.most_chars:
                parts = longer
                cases.append(Case(example.request, example.saw, example.answer, (), 0.0, example=earned.row))
        return self._with(parts, cases) if cases else None

    def _merged(self, mate: Agent, own: str) -> Draft:
        """The lessons, notes and examples of both. Notes and then lessons go, oldest first, until the rest fits."""
        parent, ours = self.order.parent, self._parts
        theirs = Parts.of(mate.prompt, self.order.template)
        parts = Parts(own, _both(theirs.lessons, ours.lessons), _both(theirs.notes, ours.notes))
        prompt = parts.within(self.order.choice.most_chars).text
        shown = parent if parent.examples else mate
        return Draft(replace(parent, prompt=prompt, examples=shown.examples, standing=shown.standing))


def _contrasted(order: BirthOrder) -> tuple[Case, ...]:
    """Each failure, followed by the success that is most like it."""
    if not order.choice.others:
        return order.cases
    cases = [*order.cases, *map(masked_case, order.choice.others)]
    failures, successes = ([case for case in cases if case.success == wanted] for wanted in (False, True))
    shown = []
    for failure in list({case.task: case for case in reversed(failures)}.values())[::-1][: tuning.EXAMPLES_SHOWN]:
        shown.append(failure)
        if nearness := likeness(failure.task, [case.task for case in successes]):
            shown.append(successes.pop(nearness.index(max(nearness))))
    # A live case that called for this child is never left out.
    return _both(shown, [case for case in order.cases if case.live]) or order.cases


def _half(items: Sequence[T], rng: Random) -> tuple[T, ...]:
    return tuple(items[index] for index in sorted(rng.sample(range(len(items)), len(items) // 2)))


def _both(first: Sequence[T], second: Sequence[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys((*first, *second)))


def _texts(agent: Agent) -> tuple[str, bool]:
    return agent.prompt, bool(agent.examples)
