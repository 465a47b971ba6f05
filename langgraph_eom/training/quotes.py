"""Which training rows an agent's text repeats. Words are compared; case, spacing and punctuation are not."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from langgraph_eom.market.agents import Agent, Case
from langgraph_eom.market.episodes import Outcome
from langgraph_eom.market.population import EARLIER_ROW, BirthOrder, Population
from langgraph_eom.policy.masking import masked

# So many words in a row are a copy. So is the whole of a shorter text, unless it could be any phrase.
COPIED_WORDS, SHORTEST_COPY = 6, 3
# Thai, kana and Chinese characters have no spaces between words, so each counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_USER_MESSAGE = re.compile(
    r"^user: (.*?)(?=^(?:system:|assistant:|tool \w+:|calls|wrote) |^user: |\Z)", re.DOTALL | re.MULTILINE
)


def without_copies(text: str, original: str, cases: Sequence[Case]) -> str:
    """`text` without the passages that it copies from the cases' requests, unless `original` had them already."""
    requests = [request for case in cases for request in _requests(case)]
    for start, end in reversed(list(_copies(text, requests, original))):
        text = text[:start].rstrip(" ") + text[end:]
    return text


def quoted_rows(order: BirthOrder, child: Agent) -> dict[int, str]:
    """The rows that a child quotes, each with its passage: those that it inherits, and those that it was shown."""
    text = _text_of(child)
    rows = {row: passage for row, passage in (order.choice.quotes | order.quotes).items() if passage in _words(text)}
    for case in order.cases:
        if case.example is None or case.example == EARLIER_ROW:
            continue
        whole = [words for words in map(_words, (case.task, *case.earlier_turns)) if words and words in _words(text)]
        copies = (_words(text[start:end]) for start, end in _copies(text, _texts(case), _text_of(order.parent)))
        # A passage that other rows have too is no sign of this one.
        others = "".join(
            _words(part) for other in order.cases if other.example != case.example for part in _texts(other)
        )
        passages = [*whole, *(passage for passage in copies if passage not in others)]
        if passages := [passage for passage in passages if passage not in _words(order.template)]:
            rows[case.example] = passages[0]
    return rows


def note_quotes(population: Population, outcome: Outcome, row: int) -> None:
    """Mark the agents that turn out to quote this row: it repeats another, or they met it in an earlier run."""
    episode = outcome.episode
    # Of a conversation's turns, the longest is the least likely to be one that many share, such as "Yes please".
    request = max(map(episode.request, range(len(episode.steps))), key=len, default="")
    children = [account for account in population.accounts.values() if account.agent.parent]
    if not children or len((passage := _masked_words(request)).split()) < 2:
        return
    for account in children:
        quotes = passage in _words(_text_of(account.agent))
        written = quotes and passage in _words(population.role(account.agent.role).prompt)
        if quotes and not written and _tells_rows_apart(population, request):
            account.quotes[row] = passage


def _requests(case: Case) -> tuple[str, ...]:
    """A request that lies in a part of the state that is not text shows only in what the model was asked."""
    return (case.task, *case.earlier_turns, *_USER_MESSAGE.findall(case.transcript))


def _texts(case: Case) -> tuple[str, ...]:
    return (*_requests(case), case.saw, case.output, case.feedback)


def _tells_rows_apart(population: Population, request: str) -> bool:
    """Where every row has the same request, what differs is elsewhere in the state."""
    tasks = {case.task for account in population.accounts.values() for case in account.cases}
    return tasks != {request}


def _copies(text: str, sources: Sequence[str], original: str) -> Iterator[tuple[int, int]]:
    """Where `text` copies any of the sources, from first to last."""
    found, known = list(_WORD.finditer(text)), _words(original)
    words = [match[0].casefold() for match in found]
    copied: set[int] = set()
    for source in map(_words, sources):
        if (length := min(COPIED_WORDS, len(source.split()))) >= SHORTEST_COPY:
            for index in range(len(words) - length + 1):
                if (run := f" {' '.join(words[index : index + length])} ") in source and run not in known:
                    copied.update(range(index, index + length))
    starts = (found[index].start() for index in sorted(copied) if index - 1 not in copied)
    ends = (found[index].end() for index in sorted(copied) if index + 1 not in copied)
    return zip(starts, ends, strict=True)


def _text_of(agent: Agent) -> str:
    return f"{agent.prompt}\n{agent.when or ''}"


@lru_cache(maxsize=1024)
def _words(text: str) -> str:
    """Each word with a space on both sides, so that `in` matches whole words."""
    words = _WORD.findall(text)
    return f" {' '.join(words).casefold()} " if words else ""


@lru_cache(maxsize=1024)
def _masked_words(request: str) -> str:
    return _words(masked(request))
