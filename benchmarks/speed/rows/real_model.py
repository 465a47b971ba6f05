"""The frozen row again, with real models as the teacher."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from langchain_core.language_models import BaseChatModel

from benchmarks.speed.distilling import Team, compared
from benchmarks.speed.table import Line
from benchmarks.speed.worlds import BRIEFS, World
from eom_tools.local import LocalChatModel, LocalEmbeddings
from tests.servers.openai import OpenAIServer

TEACHERS = ("SmolLM3-3B", "SmolLM2-1.7B-Instruct")
SHOWN_TASKS = 6


def _judge(model: BaseChatModel, world: World) -> Callable[[dict[str, Any]], str]:
    """A model this small needs worked examples, only the latest message, and a fixed set of replies."""
    shown = [("system", "\n".join(["Name who acts next.", *map(": ".join, world.conditions.items())]))]
    for task in world.tasks(SHOWN_TASKS, seed=1):
        for (speaker, words), (following, _) in pairwise([("user", task.text), *task.turns]):
            shown += [("user", f"{speaker}: {words}"), ("ai", following)]

    @cache
    def choose(latest: str) -> str:
        return str(model.invoke([*shown, ("user", latest)], choices=list(world.conditions)).text)

    return lambda request: choose(request["messages"][-1]["content"].partition("\n\n")[0].splitlines()[-1])


def measure(quick: bool) -> Iterator[Line]:
    return (_taught_by(teacher, quick) for teacher in TEACHERS)


def _taught_by(teacher: str, quick: bool) -> Line:
    training, testing = (4, 2) if quick else (300, 50)
    tasks = BRIEFS.tasks(training + testing, seed=0)
    with OpenAIServer(_judge(LocalChatModel(model=f"HuggingFaceTB/{teacher}"), BRIEFS)) as server:
        team = Team(BRIEFS, server.chat_model(), LocalEmbeddings())
        policy, held_out = team.train(tasks[:training], seed=0), tasks[training:]
        ours, judged = team.score(policy, held_out), team.score(BRIEFS.roles, held_out)
    return compared(f"{BRIEFS.name}, taught by {teacher}", ours, judged)
