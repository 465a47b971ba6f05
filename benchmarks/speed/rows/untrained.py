"""Routing calls a step before any training, as the team grows."""

from collections.abc import Iterator

from benchmarks.speed.provider import Provider
from benchmarks.speed.table import Line, listed
from benchmarks.speed.wirings import PEERS, market, serve
from benchmarks.speed.worlds import crowd
from langgraph_eom import EconomyRouter


def measure(quick: bool) -> Iterator[Line]:
    for size in (3,) if quick else (3, 20, 100):
        world = crowd(size)
        tasks = world.tasks(1 if quick else 5, seed=0)
        with Provider(world, tasks) as provider:
            model = provider.chat_model()
            apps = {name: build(world, model) for name, build in PEERS.items()}
            apps["ours"] = market(world, model, EconomyRouter(world.roles, model=model))
            served = {name: serve(app, tasks, provider) for name, app in apps.items()}
        ours = served.pop("ours")
        yield Line(
            f"Routing calls a step, untrained, {size} agents",
            "≤ 1",
            f"{ours.routing / ours.acting:.2f}",
            listed({name: f"{peer.routing / peer.acting:.2f}" for name, peer in served.items()}),
            ours.routing <= ours.acting and ours.completed == len(tasks),
            {"routing": ours.routing, "steps": ours.acting},
        )
