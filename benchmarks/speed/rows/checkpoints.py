"""The bytes that the router adds to the checkpoints of a long episode."""

from collections.abc import Iterator
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import StateGraph

from benchmarks.speed import relay
from benchmarks.speed.table import Line

AGENTS, LIMIT = 12, 5e6
# Twice the steps take twice the bytes if growth is linear, and four times if it is quadratic.
LINEAR = 2.2


class _Scales(JsonPlusSerializer):
    written = 0

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        self.written += len(data)
        return kind, data


def _stored(graph: StateGraph[Any]) -> int:
    scales = _Scales()
    app = graph.compile(InMemorySaver(serde=scales))
    app.invoke({"step": 0}, {"configurable": {"thread_id": "long"}}, durability="sync")
    return scales.written


def measure(quick: bool) -> Iterator[Line]:
    steps = 100 if quick else 1000
    peers = {length: _stored(relay.command_router(AGENTS, length)) for length in (steps // 2, steps)}
    half, whole = (_stored(relay.market(AGENTS, length)) - peer for length, peer in peers.items())
    yield Line(
        f"Checkpoints of a {steps:,}-step episode, beyond the peer's",
        "linear, ≤ 5 MB",
        f"{whole / 1e6:.2f} MB, {whole / half:.2f}x that of {steps // 2} steps",
        f"`Command` router {peers[steps] / 1e6:.2f} MB in all",
        whole <= LIMIT and whole / half <= LINEAR,
        {"bytes a step": whole / steps},
    )
