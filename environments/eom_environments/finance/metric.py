"""TAT-QA's metric (Zhu et al., 2021): exact match and word F1, with numbers compared at their scale.

The authors' scorer has oddities, kept so that scores compare: `(64)` is negative but `(1,064)` is not,
and several spans are sorted as text and then compared as one string.
"""

import re
import string
from collections.abc import Sequence
from typing import NamedTuple

SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "percent": 0.01}

_DECORATION = str.maketrans("", "", "'\"\\$€£¥%(),[]")
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_NUMERAL = re.compile(r"[+-]?(?:\d{1,30}(?:\.\d*)?|\.\d+)")
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


class Answer(NamedTuple):
    """One or more spans, and their scale: a key of `SCALES`, or empty."""

    spans: Sequence[str]
    scale: str = ""


class Score(NamedTuple):
    exact_match: float
    f1: float


def score(given: Answer, expected: Answer, answer_type: str) -> Score:
    """Score one answer. The types `arithmetic` and `count` earn nothing for a near miss."""
    if not given.spans:
        return Score(0.0, 0.0)
    forms = [_written(given)]
    if len(given.spans) == 1 and not given.scale and (value := _value(given.spans[0])) is not None:
        forms.append(f"{value:.4f}")  # Unrounded, so that 0.2342 matches 23.42 percent.
    target = _words(_written(expected))
    best = max(_overlap(_words(form), target) for form in forms)
    return best._replace(f1=best.exact_match) if answer_type in ("arithmetic", "count") else best


def _overlap(given: list[str], expected: list[str]) -> Score:
    distinct = len(set(given)) + len(set(expected))
    f1 = 2 * len(set(given) & set(expected)) / distinct if distinct else 1.0
    return Score(float(given == expected), round(f1 * 100) / 100)


def _written(answer: Answer) -> str:
    return " ".join(_scaled(span, answer.scale) for span in sorted(answer.spans))


def _scaled(span: str, scale: str) -> str:
    value = _value(span)
    if value is None:
        return f"{span} {scale}"
    return f"{value if '%' in span else round(value, 2) * _multiplier(scale):.4f}"


def _words(text: str) -> list[str]:
    return [word for token in text.lower().split() for word in _normal_form(token).split()]


def _normal_form(token: str) -> str:
    bare = token.translate(_PUNCTUATION)
    for form in (token, bare):
        if (value := _value(form)) is not None:
            return str(value)
    return _ARTICLE.sub(" ", bare)


def _value(text: str) -> float | None:
    """The value of a text that opens with a number and, if anything follows, a scale word."""
    numeral, *rest = text.translate(_DECORATION).split() or [""]
    if not _NUMERAL.fullmatch(numeral) or (rest and _multiplier(rest[0]) == 1):
        return None
    value = float(numeral) if re.search(r"\.\d", numeral) else int(numeral.rstrip("."))
    if unit := re.search(r"[\d.]\s?([a-zA-Z]+)", text):
        value *= _multiplier(unit[1])
    if re.search(r"\([\d.\s]+\)", text):
        value = -value
    if re.search(r"[\d.\s]%", text.strip()):
        value *= 0.01
    return round(value, 4)


def _multiplier(word: str) -> float:
    return next((factor for scale, factor in SCALES.items() if scale in word.lower()), 1)
