"""The one program that agents improve across episodes, with its evaluation budget and its best version."""

import copy
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from eom_environments.cloudcast.evaluator import SEED_PROGRAM, Evaluation, Evaluator
from eom_environments.files import replace_text

MAX_PROGRAM_CHARACTERS = 100_000
FALL_FACTOR = 1.2
BROKEN_CHANGE = -0.3
REWARD_SCALE = 2


@dataclass(frozen=True)
class Version:
    """A program that worked, with its costs."""

    program: str
    evaluation: Evaluation


@dataclass(frozen=True)
class Outcome:
    evaluation: Evaluation
    reward: float


class _Progress(BaseModel):
    """What a workspace shares with its branches, and saves."""

    version: Literal[1]
    spent: int
    best: Version


class Snapshot(BaseModel):
    """A workspace as plain data, which a graph can keep in its state."""

    program: str
    previous: Version
    progress: _Progress


class Workspace:
    """A program to read, write and evaluate, safe to share between threads. It starts as the seed.

    `evaluations` limits how many are made. With `path`, their count and the best program are saved there as
    JSON, with the program also in a `.py` beside it. A new `Workspace` on the same path continues from them.
    """

    def __init__(self, evaluator: Evaluator, *, evaluations: int | None = None, path: Path | None = None) -> None:
        self.evaluator = evaluator
        self.evaluations = evaluations
        self._path = path
        self._lock = threading.RLock()
        seed = _working(SEED_PROGRAM, evaluator.seed)
        self.seed_cost = seed.evaluation.total
        self._progress = _Progress(version=1, spent=0, best=seed)
        if path and path.exists():
            self._progress = _load(path)
            # The scenarios may have changed.
            self._progress.best = _working(self.best.program, evaluator.evaluate(self.best.program))
        self._program = self.best.program
        self._previous = self.best

    @property
    def program(self) -> str:
        return self._program

    @property
    def best(self) -> Version:
        """The cheapest program evaluated here or in any branch."""
        return self._progress.best

    @property
    def spent(self) -> int:
        return self._progress.spent

    @property
    def exhausted(self) -> bool:
        return self.evaluations is not None and self.spent >= self.evaluations

    def score(self, evaluation: Evaluation) -> float:
        """The share of the seed's cost saved, or -0.1 for a failure."""
        return -0.1 if evaluation.reason else 1 - evaluation.total / self.seed_cost

    def write(self, program: str) -> None:
        if len(program) > MAX_PROGRAM_CHARACTERS:
            raise ValueError(f"a program may have at most {MAX_PROGRAM_CHARACTERS} characters")
        with self._lock:
            self._program = program

    def evaluate(self) -> Outcome:
        """Evaluate the program, and reward the change in score since the last one that worked."""
        with self._lock:
            if self.exhausted:
                return Outcome(Evaluation(reason="budget_spent", detail="no evaluations are left"), 0.0)
            self._progress.spent += 1
            self._save()  # An evaluation that is cut short has still been spent.
            program = self._program
        evaluation = self.evaluator.evaluate(program)
        with self._lock:
            change = BROKEN_CHANGE if evaluation.reason else self._advance(Version(program, evaluation))
            self._save()
        return Outcome(evaluation, REWARD_SCALE * change)

    def snapshot(self) -> Snapshot:
        with self._lock:
            return Snapshot(program=self._program, previous=self._previous, progress=self._progress.model_copy())

    @classmethod
    def restored(cls, evaluator: Evaluator, snapshot: Snapshot | None, evaluations: int) -> "Workspace":
        """A workspace that shares nothing, as `snapshot` left it or else new."""
        workspace = cls(evaluator, evaluations=evaluations)
        if snapshot:
            workspace._progress = snapshot.progress.model_copy()
        return workspace.fork(snapshot)

    def fork(self, snapshot: Snapshot | None = None) -> "Workspace":
        """A branch with a program of its own, the snapshot's or else the best: one side of a trial, or an episode.

        Its evaluations come out of the one budget, and can set `best`.
        """
        with self._lock:
            branch = copy.copy(self)
            branch._previous = snapshot.previous if snapshot else self.best
            branch._program = snapshot.program if snapshot else self.best.program
        return branch

    def restore_best(self) -> None:
        """Continue from the best program, which drops a harmful edit and takes up a branch's gain."""
        with self._lock:
            self._previous = self.best
            self._program = self.best.program

    def _advance(self, version: Version) -> float:
        # A broken program never becomes the reference, or breaking and repairing one would earn a profit.
        change = self.score(version.evaluation) - self.score(self._previous.evaluation)
        self._previous = version
        if version.evaluation.total < self.best.evaluation.total:
            self._progress.best = version
        return change * FALL_FACTOR if change < 0 else change

    def _save(self) -> None:
        if self._path:
            replace_text(self._path, self._progress.model_dump_json(indent=2))
            replace_text(self._path.with_suffix(".py"), self.best.program)


def _working(program: str, evaluation: Evaluation) -> Version:
    if evaluation.reason:
        raise ValueError(f"the starting program does not work: {' '.join(evaluation.detail.split())}")
    return Version(program, evaluation)


def _load(path: Path) -> _Progress:
    try:
        return _Progress.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ValueError(f"{path} is not a saved Cloudcast workspace of version 1") from error
