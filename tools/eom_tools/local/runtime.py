"""onnxruntime sessions, and sharing them within a process."""

import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import onnxruntime

Loaded = TypeVar("Loaded")

_ERRORS_ONLY = 3
_MOST_THREADS = 8


def open_session(path: Path, *, threads: int | None = None) -> onnxruntime.InferenceSession:
    """Load a graph for the CPU, by default on the cores that this process may use."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or min(_usable_cores(), _MOST_THREADS)
    options.log_severity_level = _ERRORS_ONLY
    # A spinning worker takes a core from the rest of the graph and from other processes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def once_per_model(load: Callable[[str], Loaded]) -> Callable[[str], Loaded]:
    """Like `functools.cache`, but threads that arrive together wait for one load."""
    cached, lock = functools.cache(load), threading.Lock()

    def shared(model: str) -> Loaded:
        with lock:
            return cached(model)

    return shared


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
