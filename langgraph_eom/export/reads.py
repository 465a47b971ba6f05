"""The files that the user's code reads while it builds a graph, such as prompts. It fails without them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Code travels another way, and these may be secrets.
NEVER_COPIED = re.compile(
    r"(^|/)\.|(site|dist)-packages/|\.(dist|egg)-info/|\.(pyc?|env|pem|p12|pfx)$"
    r"|secret|credential|password|service.account|(?<![a-z])(api)?(key|token)s?(?![a-z])",
    re.IGNORECASE,
)


@contextmanager
def recording_reads() -> Iterator[set[Path]]:
    opened: set[Path] = set()
    recording = True

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if recording and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_CREAT:
            opened.add(Path(os.path.abspath(os.fsdecode(arguments[0]))))

    sys.addaudithook(hear)  # A hook cannot be removed.
    try:
        yield opened
    finally:
        recording = False


def files_within(opened: Iterable[Path], folder: Path) -> dict[str, Path]:
    """Those of `opened` that may be copied, by their path in `folder`."""
    inside = {file.relative_to(folder).as_posix(): file for file in opened if file.is_relative_to(folder)}
    return {name: file for name, file in inside.items() if file.is_file() and not NEVER_COPIED.search(name)}
