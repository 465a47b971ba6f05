"""CPU time a step with predicates, against a hand-written `Command` router."""

import asyncio
import time
from collections.abc import Iterator
from itertools import product
from statistics import median

from benchmarks.speed import relay
from benchmarks.speed.table import Line
from benchmarks.speed.wirings import App

TARGETS = {12: 1.5, 1000: 3.0}
EPISODE_STEPS = (3, 60)


def measure(quick: bool) -> Iterator[Line]:
    for agents, steps, asynchronous in product([12] if quick else TARGETS, EPISODE_STEPS, (False, True)):
        apps = [build(agents, steps, asynchronous).compile() for build in (relay.market, relay.command_router)]
        episodes = 1 if quick else max(EPISODE_STEPS) // steps
        # The first pair warms up.
        _, *pairs = (
            [asyncio.run(_seconds_a_step(app, episodes, asynchronous)) for app in apps]
            for _ in range(2 if quick else 10)
        )
        ratio = median(ours / peer for ours, peer in pairs)
        ours, peer = (1e6 * median(column) for column in zip(*pairs, strict=True))
        yield Line(
            f"CPU a step, {agents:,} agents, {steps}-step episodes, {'async' if asynchronous else 'sync'}",
            f"≤ {TARGETS[agents]}x",
            f"{ours:.0f} µs ({ratio:.2f}x)",
            f"`Command` router {peer:.0f} µs",
            ratio <= TARGETS[agents],
        )


async def _seconds_a_step(app: App, episodes: int, asynchronous: bool) -> float:
    started, steps = time.process_time(), 0
    for _ in range(episodes):
        steps += (await app.ainvoke({"step": 0}) if asynchronous else app.invoke({"step": 0}))["step"]
    return (time.process_time() - started) / steps
