"""How the clerk's children differ from it. The model is too small to rewrite a prompt, so they gain examples."""

from collections import Counter
from collections.abc import Sequence

from eom_environments.support.choosing import ARROW, example_line
from eom_environments.support.tickets import SOLVED, WRONG_ACTION
from langgraph_eom import Agent, Case

EXAMPLES_KEPT = 10


def add_example(parent: Agent, cases: Sequence[Case]) -> Agent | None:
    """The child also remembers a ticket that its parent solved, with the parent's own reply to it.

    A small model repeats the replies that it is shown most, so the scarcest reply is added first.
    """
    lines = parent.prompt.splitlines()
    solved = [example_line(case.task, case.output) for case in cases if case.reward == SOLVED]
    if not (new := [line for line in solved if line not in lines]):
        return None
    surplus = Counter([*map(_reply, lines), *(case.output for case in cases if case.reward == WRONG_ACTION)])
    if len(lines) >= EXAMPLES_KEPT:
        lines.remove(max(lines, key=lambda line: surplus[_reply(line)]))
    return parent.revised(prompt="\n".join([*lines, min(new, key=lambda line: surplus[_reply(line)])]))


def _reply(line: str) -> str:
    return line.rpartition(ARROW)[2]
