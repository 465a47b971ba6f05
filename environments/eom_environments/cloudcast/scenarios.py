"""A scenario: which region holds how much data, and which regions need it."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from eom_environments.cloudcast.network import PUBLISHER, Network
from eom_environments.datasets import DataFile, locate
from langgraph_eom import read_rows

_CHECKSUMS = {
    "intra_aws": "986e7d1f1b7d7186398ac13c1c4fe499a48a164d84a4a7ca8ff17cde3198be42",
    "intra_azure": "ac1d872c8f90b2496bf750b1c8a2b8500b2c74b3b1d2675dc9cc25413541a49f",
    "intra_gcp": "a4f3293f3e973b5c682f270dca8c008a485cecd9bc440d41e4364c196211cfae",
    "inter_agz": "e6f7de15894c79bca94907d0776c17414785e7395e0d369743022146bbc42df4",
    "inter_gaz2": "b40631902a840d17c8089ff93356e7b2542ca1c34e32d11c227eb8176e9bd0f9",
}
SCENARIOS = {
    name: DataFile(f"cloudcast/scenarios/{name}.json", f"{PUBLISHER}/examples/config/{name}.json", checksum)
    for name, checksum in _CHECKSUMS.items()
}


class Scenario(BaseModel, frozen=True):
    """`data_vol` GB go from `source_node` to each of `dest_nodes`, in `num_partitions` equal pieces."""

    source_node: str
    dest_nodes: tuple[str, ...] = Field(min_length=1)
    data_vol: float = Field(gt=0, le=1e15)
    num_partitions: int = Field(ge=1, le=10_000)


def load_scenarios(data: Path | None = None) -> dict[str, Scenario]:
    """The benchmark's five scenarios, from the folder `data` or from their publisher."""
    return {name: read_scenario(locate(file, data)) for name, file in SCENARIOS.items()}


def read_scenario(path: Path) -> Scenario:
    first, *others = read_rows(path, columns=list(Scenario.model_fields))
    if others:
        raise ValueError(f"{path}: a file holds one scenario, not {len(others) + 1}")
    try:
        return scenario_from(first)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def scenario_from(fields: Mapping[str, object]) -> Scenario:
    try:
        return Scenario.model_validate(dict(fields))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"the scenario's {first['loc'][0]}: {first['msg']}") from None


def check_regions(scenario: Scenario, network: Network) -> None:
    if unknown := [name for name in (scenario.source_node, *scenario.dest_nodes) if name not in network]:
        raise ValueError(f"the scenario names {unknown[0]!r:.80}, which is not a region of the network")
