"""Reading a TAT-QA answer and its scale from a model's free text."""

import re

from eom_environments.finance.metric import Answer
from eom_environments.math.boxes import last_boxed

_TAIL_CHARACTERS = 4_000
_UNITS = {
    "thousand": r"thousands?|k",
    "million": r"millions?|mn|mm|m",
    "billion": r"billions?|bn|b",
    "percent": r"%|per ?cent(?:age points?)?",
}
_UNIT = "|".join(f"(?P<{scale}>{spellings})" for scale, spellings in _UNITS.items())
_FIGURE = re.compile(
    rf"(?<![\w.])(?P<number>(?:-?(?:[$€£¥] ?)?-?\d(?:,?\d)*(?:\.\d+)?|\([$€£¥]?\d[\d,.]*\)))"
    rf"(?:\s?(?:\(in )?(?:{_UNIT}))?(?!\w|[.,]\d)",
    re.IGNORECASE,
)
_SCALE_LINE = re.compile(rf"(?:^|[,;(] ?)scale ?: ?(?:in )?(?:(?:{_UNIT})(?!\w))?.*", re.IGNORECASE | re.MULTILINE)
_MARKER = re.compile(r"\banswer(?: is\b:?| ?:)", re.IGNORECASE)
_LIST_SEPARATORS = (r";", r";|,? and |, ")
_BULLET = re.compile(r"\s*(?:[-•]|\d+[.)]) +")
_LATEX = re.compile(r"\\(?:text\w*|mathrm)|\\[,!]|[\\{}]")
_YEAR = re.compile(r"(?:19|20)\d\d")


def readings(reply: str) -> list[Answer]:
    """The ways to read the reply's one final answer: as it stands, as a list, or as a figure in a sentence.

    `2018 and 2019` may be one span or two, and only the question's author knows which. No reading picks
    one of several figures.
    """
    text = reply[-_TAIL_CHARACTERS:].replace("*", "")
    stated = ["", *(line.lastgroup or "" for line in _SCALE_LINE.finditer(text))][-1]
    final = final_answer(_SCALE_LINE.sub("", text))
    tidied = final.replace("`", "").replace("\u2212", "-").removesuffix(".")
    wordings = dict.fromkeys([final, tidied])  # A span copied from the document may need its oddities.
    return [answer for wording in wordings for spans in _cuts(wording) for answer in _with_scale(spans, stated)]


def hedges(given: Answer, expected: Answer) -> bool:
    """Whether spare figures follow an opening one. The metric reads `3 million or 5 million` as 3 million."""
    allowed = max([1, *(len(_figures(span)) for span in expected.spans)])
    return any(_FIGURE.match(span) and len(_figures(span)) > allowed for span in given.spans)


def final_answer(text: str) -> str:
    """What follows the last `Answer:`, else the last box, else the last line."""
    *before, tail = _MARKER.split(text)
    if boxed := last_boxed(tail):
        return " ".join(_LATEX.sub("", boxed).split())
    lines = [line.strip() for line in tail.splitlines() if line.strip()] or [""]
    if before and all(map(_BULLET.match, lines)) and len(lines) > 1:
        return "; ".join(_BULLET.sub("", line, count=1) for line in lines)
    return lines[0 if before else -1]


def _cuts(final: str) -> list[list[str]]:
    cuts = [[final], *(re.split(separator, final) for separator in _LIST_SEPARATORS)]
    if len(figures := _figures(final.rpartition("=")[2])) == 1:
        cuts.append(figures)
    return [spans for cut in cuts if (spans := [span.strip() for span in cut if span.strip()])]


def _figures(text: str) -> list[str]:
    """The figures in a text. Years count only where there is nothing else."""
    figures = [figure[0] for figure in _FIGURE.finditer(text)]
    return [figure for figure in figures if not _YEAR.fullmatch(figure)] or figures


def _with_scale(spans: list[str], stated: str) -> list[Answer]:
    """The spans as written, and with a unit that their figures share taken out as the scale."""
    figures = [figure for span in spans if (figure := _FIGURE.fullmatch(span))]
    units = {figure.lastgroup or "" for figure in figures} - {"number"}
    if not units:
        return [Answer(spans, stated)]
    if len(units) > 1 or len(figures) < len(spans):
        return [Answer(spans)]
    bare = Answer([figure["number"] for figure in figures], units.pop())
    return [bare, Answer(spans)] if all(figure.lastgroup != "number" for figure in figures) else [bare]
