"""`eom score accelerator`: the cycles and energy of each design in a file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from eom_environments.accelerator.cost import Design, evaluate
from eom_environments.accelerator.layers import SHAPE_COLUMNS, Layer, layer_from, load_layers
from eom_environments.accelerator.mapping import InvalidDesign
from langgraph_eom import Row, read_rows

_HARDWARE_COLUMNS = ("pe_dim", "sp_kb", "acc_kb")
_DESIGN = TypeAdapter(Design)


def score(path: Path, data: Path | None = None) -> Iterator[dict[str, object]]:
    """For each row: `cycles` and `energy_uj`, or `reason` and `detail`.

    A row gives its layer's shape, or only a `layer` name, which is looked up in `load_layers(data)`.
    """
    rows = read_rows(path)  # No column is required here, so that an empty cell fails only its own row.
    columns = {column for row in rows for column in row}
    by_name = "layer" in columns and columns.isdisjoint(map(str.lower, SHAPE_COLUMNS))
    needed = (*(() if by_name else SHAPE_COLUMNS), *_HARDWARE_COLUMNS, "mapping")
    if missing := [column for column in needed if column.lower() not in columns]:
        raise ValueError(f"{path}: these columns are missing: {', '.join(missing)}")
    layers = load_layers(data) if by_name else None
    for row in rows:
        try:
            yield evaluate(_layer(row, layers), _design(row))._asdict()
        except InvalidDesign as error:
            yield {"reason": error.reason, "detail": f"{row.where}: {error}"}


def _layer(row: Row, layers: Mapping[str, Layer] | None) -> Layer:
    try:
        return layer_from(row) if layers is None else layers[str(row.get("layer"))]
    except KeyError as error:
        raise InvalidDesign("bad_layer", f"there is no layer {error!s:.80}") from None
    except ValueError as error:
        raise InvalidDesign("bad_layer", str(error)) from None


def _design(row: Row) -> Design:
    hardware = {column: row.get(column) for column in _HARDWARE_COLUMNS}
    try:
        return _DESIGN.validate_python({"mapping": str(row.get("mapping")), **hardware})
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidDesign(
            "hardware_range", f"{first['loc'][0]} must be a whole number, not {first['input']!r:.40}"
        ) from None
