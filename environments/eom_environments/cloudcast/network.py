"""The regions, and the price and throughput of each link between them."""

from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from eom_environments.datasets import DataFile, locate
from langgraph_eom import read_rows

PUBLISHER = "https://huggingface.co/datasets/f20180301/adrs-data/resolve/main/cloudcast"
COSTS = DataFile(
    "cloudcast/cost.csv",
    f"{PUBLISHER}/profiles/cost.csv",
    "b0f97b744b8f0ba464f1098975a25232f168ff8a2c12bfc09efb1c35e4453eac",
)
THROUGHPUTS = DataFile(
    "cloudcast/throughput.csv",
    f"{PUBLISHER}/profiles/throughput.csv",
    "b6ef63b5efb7e71c53d0c17a389655cc05ef859cbd3ef95a0a4264746a6ae0ee",
)
VMS_PER_REGION = 2

_AMOUNT: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=0, le=1e15)])


class Link(NamedTuple):
    """Dollars per GB, and Gbit/s."""

    cost: float
    throughput: float


Network = dict[str, dict[str, Link]]
"""`network[u][v]` is the link from region u to region v."""


def load_network(data: Path | None = None) -> Network:
    """Read `cost.csv` and `throughput.csv` from the folder `data`, or from their publisher."""
    if data and data.is_file():
        raise ValueError(f"{data} is a file. Give --data the folder that holds cost.csv and throughput.csv.")
    cost_path, throughput_path = locate(COSTS, data), locate(THROUGHPUTS, data)
    costs = _read_links(cost_path, "src", "dest", "cost")
    throughputs = _read_links(throughput_path, "src_region", "dst_region", "throughput_sent")
    if unmatched := costs.keys() ^ throughputs.keys():
        u, v = min(unmatched)
        raise ValueError(f"{throughput_path if (u, v) in costs else cost_path} has no row from {u} to {v}")
    network: Network = {}
    # The order of the links decides ties between equally cheap routes, and so the seed's cost.
    for (u, v), bits in throughputs.items():
        network.setdefault(u, {})[v] = Link(costs[u, v], VMS_PER_REGION * bits / 1e9)
        network.setdefault(v, {})
    return network


def _read_links(path: Path, source: str, target: str, amount: str) -> dict[tuple[str, str], float]:
    links: dict[tuple[str, str], float] = {}
    for row in read_rows(path, columns=[source, target, amount]):
        u, v = str(row[source]), str(row[target])
        if (u, v) in links:
            raise ValueError(f"{row.where}: the link from {u} to {v} appears twice")
        try:
            links[u, v] = _AMOUNT.validate_python(row[amount])
        except ValidationError:
            raise ValueError(
                f"{row.where}: {amount} must be a number from 0 to 1e15, like 0.09, not {row[amount]!r:.40}"
            ) from None
    return links
