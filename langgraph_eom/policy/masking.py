"""Masking personal details in users' text, before a mutator sees it or a policy holds it."""

import re
from dataclasses import replace
from functools import lru_cache

from langgraph_eom.common.redaction import redacted
from langgraph_eom.common.text import CUT
from langgraph_eom.market.agents import Case, Solved

# A number stands alone: it is no part of a word, a decimal or a longer number.
_START, _END = r"(?<![0-9A-Za-z])(?<!\d\.)", r"(?![0-9A-Za-z]|\.\d)"
_PHONES = (
    r"\+\d(?:[ .()-]{0,2}\d){7,14}",
    r"(?:1[ .-]?)?\(\d{2,5}\)[ .-]?\d{3,5}[ .-]?\d{3,4}",
    r"(?:1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}",
    r"0\d{1,4}(?:[ ./-]\d{3,8}){2}|0\d{2,4}[ /-]\d{6,8}|0\d(?:[ .]\d\d){4}",
)
_NUMBERS = (
    r"(?<!\d,)\d{9,}(?!,\d)",
    r"\d{3}-\d\d-\d{4}",
    r"\d{4}(?:-\d{4}){2,3}|(?!(?:19|20)\d\d)\d{4}(?:[ .]\d{4}){3}",  # but not a list of years
    r"\d{4}[ -]\d{6}[ -]\d{4,5}",
)
# What LangChain's detectors miss, such as accented addresses. Its URL detector would take 3.5/7 for a link.
_PATTERNS = {
    "url": re.compile(
        r"(?:https?://|\bwww\.|(?<![\w.@-])[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/)[^\s<>\"']*[\w/=]", re.IGNORECASE
    ),
    "email": re.compile(r"(?<![\w.%+'-])[\w.%+'-]*\w@[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,}"),
    "iban": re.compile(rf"{_START}[A-Z]{{2}}\d\d(?: ?[A-Z0-9]{{4}}){{3,7}}(?: ?\d{{1,3}})?{_END}"),
    "phone": re.compile(f"{_START}(?:{'|'.join(_PHONES)}){_END}"),
    "number": re.compile(f"{_START}(?:{'|'.join(_NUMBERS)}){_END}"),
}
# Details are looked for in a copy of the same length, in which other forms of a character are plain.
_PLAIN = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(range(0x2010, 0x2014), ord("-")),
    **dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" ")),
}
# These end a word too: a line break as JSON writes it, and scripts that have no spaces.
_BETWEEN_WORDS = re.compile(r"\\[nrt]|[\u0e01-\u0e4f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]")
# Where text was shortened, what is left of a detail no longer looks like one.
_BROKEN_WORDS = re.compile(rf"(?<!\S)\S*{re.escape(CUT)}\S*")


def masked(text: str) -> str:
    """The text with `[email]`, `[phone]` and their like in place of each detail, and without keys."""
    from langchain.agents.middleware import pii  # Slow to import, and serving never needs it.

    detectors = (pii.detect_email, pii.detect_credit_card, pii.detect_mac_address, pii.detect_ip)
    text = _BROKEN_WORDS.sub(CUT, text) if CUT in text else text
    plain = text.translate(_PLAIN)
    spaced = _BETWEEN_WORDS.sub(lambda match: " " * len(match[0]), plain)
    found = [(match["start"], match["end"], match["type"]) for detect in detectors for match in detect(spaced)]
    for copy in dict.fromkeys((plain, spaced)):
        found += [(*match.span(), kind) for kind, pattern in _PATTERNS.items() for match in pattern.finditer(copy)]
    pieces, reached = [], 0
    for start, end, kind in sorted(found, key=lambda span: (span[0], -span[1])):
        if start >= reached:
            pieces += [text[reached:start], f"[{kind.replace('_', ' ')}]"]
        reached = max(reached, end)
    return redacted("".join(pieces) + text[reached:])


@lru_cache(maxsize=4096)
def masked_solved(solved: Solved) -> Solved:
    texts = (solved.request, solved.saw, solved.answer, solved.feedback, solved.tools)
    request, saw, answer, feedback, tools = map(masked, texts)
    return Solved(request, saw, answer, feedback, tools, masked(solved.arguments))


def masked_case(case: Case) -> Case:
    return replace(
        case,
        task=masked(case.task),
        saw=masked(case.saw),
        output=masked(case.output),
        feedback=masked(case.feedback),
        transcript=masked(case.transcript),
        earlier_turns=tuple(map(masked, case.earlier_turns)),
    )
