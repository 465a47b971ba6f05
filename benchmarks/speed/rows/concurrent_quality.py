"""What running episodes side by side costs in learning, for the same number of actions."""

from collections.abc import Iterator

from benchmarks.learning.worlds import Chain
from benchmarks.speed.rows.concurrency import WIDE
from benchmarks.speed.table import Line
from langgraph_eom import Budget, Economy, Estimate


def _quality(seed: int, concurrency: int, actions: int) -> float:
    world = Chain(seed)
    economy, (trainset,) = Economy(world.roles, mutator=world.mutate, seed=seed), world.trainsets()
    app, budget = world.build(economy).compile(), Budget(actions=actions)
    return world.quality(economy.train(app, trainset, world.reward, budget=budget, concurrency=concurrency).policy)


def measure(quick: bool) -> Iterator[Line]:
    seeds, actions = (2, 120) if quick else (20, 3000)
    serial, wide = (Estimate.of([_quality(seed, width, actions) for seed in range(seeds)]) for width in (1, WIDE))
    yield Line(
        f"Chain-world quality after {actions:,} actions, concurrency {WIDE}",
        "within 0.05",
        _shown(wide),
        f"concurrency 1: {_shown(serial)}",
        wide.mean >= serial.mean - 0.05,
    )


def _shown(quality: Estimate) -> str:
    return f"{quality.mean:.2f} ({quality.low:.2f} to {quality.high:.2f})"
