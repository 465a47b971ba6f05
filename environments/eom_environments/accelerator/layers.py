"""Layer shapes: ResNet-50's own, or those of a `layers.csv`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from eom_environments.datasets import find
from langgraph_eom import Row, read_rows

SHAPE_COLUMNS = ("R", "S", "P", "Q", "C", "K", "N", "stride")
MAX_SIZE = 10**9

# DOSA names a layer after the node of its first use in the traced network.
_TRACE_NODES = (2, 5, 8, 11, 15, 33, 36, 39, 40, 43, 46, 70, 73, 76, 77, 80, 83, 125, 128, 131, 132, 135, 138)
_NAMES = (*(f"_outputs_input.{node}" for node in _TRACE_NODES), "_outputs_3356")

_Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]


@dataclass(frozen=True)
class Layer:
    """A convolution: an R by S filter, a P by Q output, C input and K output channels, and batch N."""

    R: _Size
    S: _Size
    P: _Size
    Q: _Size
    C: _Size
    K: _Size
    N: _Size = 1
    stride: _Size = 1

    def __str__(self) -> str:
        return " ".join(f"{name}={getattr(self, name)}" for name in SHAPE_COLUMNS)


_LAYER = TypeAdapter(Layer)


def load_layers(data: Path | None = None) -> dict[str, Layer]:
    """Layers by name: the 24 distinct ones of ResNet-50, or those in `data`, a file or a folder."""
    if data is None:
        return dict(zip(_NAMES, dict.fromkeys(resnet50()), strict=True))
    path = find("accelerator/layers.csv", data)
    if path is None:
        raise FileNotFoundError(f"{data} holds no layers.csv. Leave out --data to use ResNet-50's layers.")
    layers = {}
    for row in read_rows(path, columns=["layer", *SHAPE_COLUMNS]):
        name = str(row["layer"])
        if name.casefold() == "total":  # a spreadsheet's sum of the rows above
            continue
        try:
            if name in layers:
                raise ValueError(f"the layer {name!r} appears twice")
            layers[name] = layer_from(row)
        except ValueError as error:
            raise ValueError(f"{row.where}: {error}") from None
    return layers


def layer_from(row: Row) -> Layer:
    """The shape in a row. No other column is read, so baselines and bounds cannot reach an agent."""
    try:
        return _LAYER.validate_python({column: row.get(column.lower()) for column in SHAPE_COLUMNS})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(
            f"{first['loc'][0]} must be a whole number from 1 to {MAX_SIZE}, not {first['input']!r:.40}"
        ) from None


def resnet50() -> Iterator[Layer]:
    """The 54 layers of ResNet-50 v1.5 on a 224 by 224 image, in order."""
    yield Layer(7, 7, 112, 112, 3, 64, stride=2)
    side, channels = 56, 64
    for width, blocks, first_stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            yield Layer(1, 1, side, side, channels, width)
            side //= stride
            yield Layer(3, 3, side, side, width, width, stride=stride)
            yield Layer(1, 1, side, side, width, 4 * width)
            if block == 0:
                yield Layer(1, 1, side, side, channels, 4 * width, stride=stride)
            channels = 4 * width
    yield Layer(1, 1, 1, 1, channels, 1000)
