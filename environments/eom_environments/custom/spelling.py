"""What to say about a mistyped name in a config or a target."""

import difflib
from collections.abc import Iterable


def suggestion(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    nearest = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else otherwise
