"""Saving state that outlives an episode."""

import uuid
from pathlib import Path


def replace_text(path: Path, text: str) -> None:
    """A reader, or a run that resumes after a crash, finds the old file or the new one and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    partial.write_text(text, encoding="utf-8", errors="replace")
    partial.replace(path)
