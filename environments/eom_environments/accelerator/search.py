"""One layer's search: the evaluation budget, the history and the record, all of which outlive an episode."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from eom_environments.accelerator.cost import Cost, Design, evaluate
from eom_environments.accelerator.layers import Layer
from eom_environments.accelerator.mapping import InvalidDesign
from eom_environments.files import replace_text

EVALUATIONS = 50
DESIGNS_PER_TURN = 5
CHARGED_REASONS = (None, "scratchpad_overflow", "accumulator_overflow")


@dataclass(frozen=True)
class Attempt:
    """A design with its cost, or with the `reason` and `detail` of its refusal."""

    design: Design
    cost: Cost | None = None
    reason: str | None = None
    detail: str = ""

    def __str__(self) -> str:
        design = self.design
        tried = f"pe_dim={design.pe_dim} sp_kb={design.sp_kb} acc_kb={design.acc_kb} {design.mapping[:200]}"
        if self.cost is None:
            return f"{tried} => {self.reason}: {self.detail}"
        return f"{tried} => EDP {self.cost.edp:.6g} ({self.cost.cycles} cycles, {self.cost.energy_uj:.6g} uJ)"


@dataclass(frozen=True)
class Turn:
    attempts: tuple[Attempt, ...]
    new_records: int

    @property
    def spent(self) -> int:
        return sum(attempt.reason in CHARGED_REASONS for attempt in self.attempts)

    @property
    def reward(self) -> float:
        return 1 + 0.5 * (self.new_records - 1) if self.new_records else 0.0


class _Saved(BaseModel):
    version: Literal[1]
    layer: Layer
    best: Attempt | None
    history: list[Attempt]


class Search:
    """The search on one layer, safe to share between threads.

    With `path`, the best design and the history are saved there as JSON after each turn, and a new `Search`
    on the same path continues from them. Without one, it continues from `history`.
    """

    def __init__(
        self, layer: Layer, *, evaluations: int = EVALUATIONS, history: Sequence[Attempt] = (), path: Path | None = None
    ) -> None:
        self.layer = layer
        self.evaluations = evaluations
        self._path = path
        self._lock = threading.RLock()
        self._history = _load(path, layer) if path and path.exists() else list(history)

    @property
    def history(self) -> tuple[Attempt, ...]:
        """The attempts that used up an evaluation, oldest first."""
        with self._lock:
            return tuple(self._history)

    @property
    def record(self) -> Attempt | None:
        return record_of(self.history)

    @property
    def remaining(self) -> int:
        return max(0, self.evaluations - len(self.history))

    def submit(self, designs: Sequence[Design]) -> Turn:
        """Evaluate one turn's designs in order, with no other thread's in between."""
        if len(designs) > DESIGNS_PER_TURN:
            raise ValueError(f"a turn takes at most {DESIGNS_PER_TURN} designs, not {len(designs)}")
        attempts, new_records = [], 0
        with self._lock:
            for design in designs:
                record = self.record
                attempts.append(self._attempt(design))
                new_records += self.record is not record
            if self._path:
                self.save(self._path)
        return Turn(tuple(attempts), new_records)

    def describe(self, recent: int = 10) -> str:
        """What agents may know: the layer's shape, the budget, the record and the latest attempts."""
        with self._lock:
            record = self.record or f"none yet. A valid but slow mapping to start from: {untiled(self.layer).mapping}"
            lines = [f"Layer: {self.layer}", f"Evaluations left: {self.remaining}", f"Record: {record}"]
            return "\n".join(lines + [f"Tried: {tried}" for tried in self._history[::-1][:recent][::-1]])

    def _attempt(self, design: Design) -> Attempt:
        if not self.remaining:
            return Attempt(design, reason="budget_spent", detail="no evaluations are left for this layer")
        try:
            attempt = Attempt(design, evaluate(self.layer, design))
        except InvalidDesign as error:
            attempt = Attempt(design, reason=error.reason, detail=str(error))
        if attempt.reason in CHARGED_REASONS:
            self._history.append(attempt)
        return attempt

    def save(self, path: Path) -> None:
        with self._lock:
            saved = _Saved(version=1, layer=self.layer, best=self.record, history=self._history)
            replace_text(path, saved.model_dump_json(indent=2))


def untiled(layer: Layer) -> Design:
    """The design that leaves every loop in DRAM."""
    loops = " ".join(f"{dimension}{getattr(layer, dimension)}" for dimension in "NKCPQRS")
    return Design(f"L3[WIO] {loops} - L2[WI] - L1[O] - L0[W]")


def record_of(history: Sequence[Attempt]) -> Attempt | None:
    """The first attempt to reach the lowest EDP."""
    valid = [(attempt.cost.edp, attempt) for attempt in history if attempt.cost]
    return min(valid, key=lambda pair: pair[0])[1] if valid else None


def _load(path: Path, layer: Layer) -> list[Attempt]:
    try:
        saved = _Saved.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ValueError(f"{path} is not a saved accelerator search of version 1") from error
    if saved.layer != layer:
        raise ValueError(f"{path} holds the search of another layer: {saved.layer}")
    return saved.history
