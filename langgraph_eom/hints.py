"""What to say about a mistyped name."""

import difflib
from collections.abc import Iterable


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """` Did you mean ...?`, or nothing if no choice is near. Case is ignored."""
    spelled = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), spelled, n=1)
    return f" Did you mean {spelled[nearest[0]]!r}?" if nearest else ""
