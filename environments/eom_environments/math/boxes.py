r"""The `\boxed{...}` convention for final answers."""

import re

_TOKEN = re.compile(r"(?P<box>\\(?:boxed|fbox)\s*\{)|\\boxed\s+(?P<bare>[^\s${}]+)|\\.|[{}]")


def last_boxed(text: str) -> str | None:
    r"""The content of the last complete box, by matching braces. `\boxed 2` counts too."""
    content = None
    starts: list[int | None] = []
    for token in _TOKEN.finditer(text):
        if token["bare"]:
            content = token["bare"].rstrip(".,")
        elif token["box"] or token[0] == "{":
            starts.append(token.end() if token["box"] else None)
        elif token[0] == "}" and starts and (start := starts.pop()) is not None:
            content = text[start : token.start()].strip()
    return content
