"""Reading the document store: by a model call, or by keywords."""

import re
from typing import Annotated, Any

import bm25s
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool, ToolException
from langgraph.constants import TAG_NOSTREAM
from pydantic import BaseModel, Field

from eom_tools.web.documents import Documents
from eom_tools.web.tooling import Query, as_tool, listing

_PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
# Up to 1,500 characters, ending with a paragraph if possible, else with a line, else with a word.
_PASSAGE = re.compile("|".join(rf"\S.{{0,1499}}{end}" for end in (r"(?=\n\n|\Z)", r"(?=\n)", r"(?=\s)", "")), re.S)
# A figure such as 1,452.4 is one word.
_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+")


class CharacterRange(BaseModel):
    """Part of a stored document, from `start` up to but not including `end`."""

    key: str
    start: int = Field(ge=0)
    end: int = Field(ge=0)


def retrieval_tool(
    model: BaseChatModel, *, documents: Documents | None = None, max_characters: int = 200_000
) -> BaseTool:
    """The tool `retrieve_information`. A prompt longer than `max_characters`, once filled, is refused."""

    def retrieve_information(prompt: str, input_character_ranges: list[CharacterRange] | None = None) -> str:
        """Ask a language model about stored documents, and return its reply.

        Each {{key}} in `prompt` is replaced by the document stored under that key, as in
        "What was net income? {{annual_report}}". To send only parts of a long document, give their ranges.
        """
        store = documents or Documents.current()
        filled = _filled(prompt, input_character_ranges or [], store, max_characters)
        try:
            return str(model.invoke(filled, {"tags": [TAG_NOSTREAM]}).text)
        except ContextOverflowError:
            raise ToolException("That is too much text for the model. Give shorter ranges.") from None

    return as_tool(retrieve_information)


def keyword_search_tool(*, documents: Documents | None = None) -> BaseTool:
    """The tool `search_documents`: BM25 over passages, with no model and no network."""

    def search_documents(
        search_query: Query,
        keys: Annotated[list[str] | None, Field(description="Which documents; by default all.")] = None,
        number_of_results: Annotated[int, Field(ge=1, le=20)] = 3,
    ) -> str:
        """Search the stored documents by keywords. Returns the best passages, with their keys and ranges."""
        store = documents or Documents.current()
        texts = {key: store.read(key) for key in keys} if keys else store.texts()
        if not texts:
            raise ToolException("No documents are stored yet.")
        passages = [
            {"key": key, "start": found.start(), "end": found.end(), "text": found[0]}
            for key, text in texts.items()
            for found in _PASSAGE.finditer(text)
        ]
        return listing(_ranked(passages, search_query)[:number_of_results])

    return as_tool(search_documents)


def _filled(prompt: str, ranges: list[CharacterRange], store: Documents, limit: int) -> str:
    keys = [key.strip() for key in _PLACEHOLDER.findall(prompt)]
    if not keys:
        raise ToolException(f"Put a {{{{key}}}} in the prompt. The stored keys are {list(store.texts())}.")
    if unused := sorted({part.key for part in ranges} - set(keys)):
        raise ToolException(f"There are ranges for {unused}, which the prompt does not use.")
    texts = {key: _excerpt(store.read(key), [r for r in ranges if r.key == key]) for key in dict.fromkeys(keys)}
    length = len(_PLACEHOLDER.sub("", prompt)) + sum(len(texts[key]) for key in keys)
    if length > limit:
        raise ToolException(f"That is {length} characters, over the limit of {limit}. Give shorter ranges.")
    # One pass, so that braces inside a document stay text.
    return _PLACEHOLDER.sub(lambda found: texts[found[1].strip()], prompt)


def _excerpt(text: str, ranges: list[CharacterRange]) -> str:
    for part in ranges:
        if part.start >= min(part.end, len(text)):
            raise ToolException(f"{part.start} to {part.end} is empty: {part.key!r} runs 0 to {len(text)}.")
    return "\n…\n".join(text[part.start : part.end] for part in ranges) if ranges else text


def _ranked(passages: list[dict[str, Any]], query: str) -> list[dict[str, Any]]:
    """The passages that share a word with the query, best first."""
    corpus, words = [_words(passage["text"]) for passage in passages], _words(query)
    if not (words and any(corpus)):
        return []
    index = bm25s.BM25()
    index.index(corpus, show_progress=False)
    scores = index.get_scores(words)
    return [passages[i] for i in (-scores).argsort(kind="stable") if scores[i] > 0]


def _words(text: str) -> list[str]:
    return [word.replace(",", "") for word in _WORD.findall(text.casefold())]
