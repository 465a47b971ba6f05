"""The lines that rows report, and their Markdown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Line:
    """`met` is `None` for a line without a target. `counts` holds the figures that no clock affects."""

    measure: str
    target: str
    ours: str
    peers: str
    met: bool | None
    counts: dict[str, float] = field(default_factory=dict)


def listed(figures: Mapping[str, str]) -> str:
    return "; ".join(f"{name} {figure}" for name, figure in figures.items())


def markdown(lines: Iterable[Line]) -> str:
    results = {True: "met", False: "**missed**", None: ""}
    rows = [("Measure", "Target", "Ours", "Peers", "Result"), ("---",) * 5]
    rows += [(line.measure, line.target, line.ours, line.peers, results[line.met]) for line in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
