"""What a run has found on every layer: in training, and in its latest evaluation."""

import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from eom_environments.accelerator.cost import evaluate
from eom_environments.accelerator.layers import Layer
from eom_environments.accelerator.search import Attempt, Search, record_of, untiled


class Records:
    """`training` holds the searches that training episodes share. Evaluations never touch them."""

    def __init__(self, layers: Mapping[str, Layer], evaluations: int, workdir: Path | None) -> None:
        self.layers, self._workdir = layers, workdir
        self.training = {
            name: Search(layer, evaluations=evaluations, path=self._path("training", name))
            for name, layer in layers.items()
        }
        self._evaluated: dict[str, Search] = {}

    def layer(self, name: str) -> Layer:
        if name not in self.layers:
            raise ValueError(f"There is no layer {name!r}. The layers are: {list(self.layers)}.")
        return self.layers[name]

    def note_evaluation(self, name: str, history: Sequence[Attempt]) -> None:
        search = self._evaluated[name] = Search(self.layer(name), history=history)
        if path := self._path("evaluation", name):
            search.save(path)

    def figures(self) -> dict[str, Any]:
        spent = sum(len(search.history) for search in self.training.values())
        figures = {"training_evaluations": spent} | self._summary("training", self.training) if spent else {}
        return figures | self._summary("evaluation", self._evaluated) if self._evaluated else figures

    def _summary(self, phase: str, searches: Mapping[str, Search]) -> dict[str, Any]:
        edps = [best.cost.edp / 1e6 for search in searches.values() if (best := search.record) and best.cost]
        return {
            # A mean of only the solved layers would flatter a search that fails on the large ones.
            f"{phase}_edp": statistics.geometric_mean(edps) if len(edps) == len(self.layers) else None,
            f"{phase}_layers_solved": len(edps),
            f"{phase}_designs": self._workdir and str(self._workdir / "designs" / phase),
        }

    def _path(self, phase: str, name: str) -> Path | None:
        return self._workdir and self._workdir / "designs" / phase / f"{quote(name, safe='')}.json"


def gain(layer: Layer, history: Sequence[Attempt]) -> float:
    """The powers of ten by which the record beats leaving every loop in DRAM; 0 with no better design."""
    start, best = evaluate(layer, untiled(layer)), record_of(history)
    return max(0.0, math.log10(start.edp / best.cost.edp)) if best and best.cost else 0.0
