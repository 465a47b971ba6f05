"""Actions a second in training, when every action and every mutation waits for a model."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.learning.worlds import Chain, State
from benchmarks.speed.table import Line
from langgraph_eom import Agent, Budget, Case, Economy
from tests.servers.openai import OpenAIServer

LATENCY, WIDE = 0.2, 32


def _rate(server: OpenAIServer, concurrency: int, actions: int) -> tuple[float, int]:
    world, model = Chain(seed=0), server.chat_model()

    def act(state: State) -> dict[str, Any]:
        model.invoke("Take the next step.")
        return world.act(state)

    def mutate(parent: Agent, cases: Sequence[Case]) -> Agent:
        model.invoke("Improve this prompt.")
        return world.mutate(parent, cases)

    model.invoke("Warm up.")
    economy, (trainset,) = Economy(world.roles, mutator=mutate), world.trainsets()
    app = world.build(economy, act).compile()
    result = economy.train(app, trainset, world.reward, budget=Budget(actions=actions), concurrency=concurrency)
    return result.usage.actions / result.seconds, result.usage.actions


def measure(quick: bool) -> Iterator[Line]:
    with OpenAIServer(lambda _: "Done.", latency=0.0 if quick else LATENCY) as server:
        (serial, _), (wide, actions) = (
            _rate(server, 1, 12 if quick else 90),
            _rate(server, WIDE, 120 if quick else 3000),
        )
    yield Line(
        f"Actions a second in training at {LATENCY * 1000:.0f} ms a call, concurrency {WIDE}",
        "≥ 20x",
        f"{wide:.0f} ({wide / serial:.1f}x)",
        f"concurrency 1: {serial:.1f}",
        wide >= 20 * serial,
        {"actions": actions},
    )
