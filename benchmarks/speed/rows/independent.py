"""Calls a step when each agent's condition is asked alone, as in the paper."""

import re
from collections.abc import Iterator
from random import Random
from typing import Any

from benchmarks.speed.table import Line
from benchmarks.speed.wirings import routed
from benchmarks.speed.worlds import crowd
from langgraph_eom import EconomyRouter, Policy, Role, Rules
from tests.servers.openai import OpenAIServer

AGENTS, AWAKE, STEPS = 20, 1 / 3, 10


def _wakes(request: dict[str, Any]) -> str:
    condition, situation = (message["content"] for message in request["messages"])
    return "yes" if Random(f"{re.findall(r'expert_[0-9]+', condition)}{situation}").random() < AWAKE else "no"


def measure(quick: bool) -> Iterator[Line]:
    world, rng = crowd(AGENTS), Random(0)
    roles = [Role(name, when, bid=rng.uniform(0.05, 0.5)) for name, when in world.conditions.items()]
    with OpenAIServer(_wakes) as server:
        router = EconomyRouter(Policy.from_roles(roles, Rules.paper()), model=server.chat_model(), max_steps=STEPS)
        app = routed(router, dict.fromkeys(world.conditions, lambda _: {"messages": [("ai", "Done.")]})).compile()
        outputs = [app.invoke({"messages": task.text}) for task in world.tasks(2 if quick else 40, seed=0)]
    steps = sum(len(output["messages"]) - 1 for output in outputs)
    calls = len(server.requests) / steps
    yield Line(
        f"Calls a step, independent wake-ups, {AGENTS} agents each awake one time in three",
        "≤ 3.5",
        f"{calls:.2f}",
        f"asking everyone: {AGENTS}, by definition",
        calls <= 3.5,
        {"calls a step": calls, "steps": steps},
    )
