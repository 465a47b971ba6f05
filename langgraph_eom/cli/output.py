"""Printing. Results go to stdout and remarks to stderr, both as plain text."""

import json
import re
import sys
from collections.abc import Mapping
from typing import Any, TextIO

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """`text` with the characters that a terminal would obey written out as escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    _write(text, sys.stdout)


def note(text: str) -> None:
    _write(text, sys.stderr)


def say_json(value: Mapping[str, Any]) -> None:
    print(json.dumps(value, default=str))


def say_table(facts: Mapping[str, object]) -> None:
    width = max(map(len, facts), default=0)
    for label, value in facts.items():
        say(f"{label:<{width}}  {value}")


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)
