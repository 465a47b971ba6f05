"""The documents that the agents working on one question share."""

import threading
from hashlib import sha256
from itertools import count
from typing import Annotated, Any, Self

from langchain_core.tools import ToolException
from langgraph.config import get_config, get_store
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from pydantic import Field

_VERSION = 1
_BATCH = 100
_WRITING = threading.Lock()

Key = Annotated[str, Field(pattern=r"^[^{}\s]([^{}\n]*[^{}\s])?$", max_length=100)]


class Documents:
    """Texts by key, in one thread's part of a LangGraph store. `Documents()` has a store of its own."""

    def __init__(self, store: BaseStore | None = None, thread_id: object = "") -> None:
        self._store = InMemoryStore() if store is None else store
        # A digest, because labels may hold no full stop and stores match namespaces by prefix.
        self._namespace = ("eom_documents", _digest(str(thread_id)))

    @classmethod
    def current(cls) -> Self:
        """The documents of the running graph's thread."""
        try:
            store, thread_id = get_store(), get_config()["configurable"].get("thread_id")
        except (RuntimeError, KeyError):
            raise ValueError("Outside a graph, give the tool a store: documents=Documents().") from None
        if store is None:
            raise ValueError("Document tools need a graph compiled with a store, such as InMemoryStore().")
        if thread_id is None:
            raise ValueError("Document tools need a thread_id in the run's config, one for each question.")
        return cls(store, thread_id)

    def add(self, key: str, text: str) -> str:
        """Returns the key used, which has a suffix if `key` holds another text.

        Nothing is overwritten, so a replayed step changes nothing, and a fork of the thread cannot replace
        a text that another fork has stored.
        """
        with _WRITING:
            taken = self._store.get(self._namespace, key)
            if taken and _text(taken.value) != text:
                key = f"{key[:90]}-{_digest(text)[:8]}"
            self._store.put(self._namespace, key, {"version": _VERSION, "text": text}, index=False)
        return key

    def read(self, key: str) -> str:
        if item := self._store.get(self._namespace, key):
            return _text(item.value)
        raise ToolException(f"No document is stored as {key!r}. The stored keys are {list(self.texts())}.")

    def texts(self) -> dict[str, str]:
        """Every document, in the order of the keys."""
        found: dict[str, str] = {}
        for offset in count(0, _BATCH):
            items = self._store.search(self._namespace, limit=_BATCH, offset=offset)
            found |= {item.key: _text(item.value) for item in items}
            if len(items) < _BATCH:
                break
        return dict(sorted(found.items()))

    def clear(self) -> None:
        for key in self.texts():
            self._store.delete(self._namespace, key)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _text(value: dict[str, Any]) -> str:
    if value.get("version") != _VERSION:
        raise ValueError(f"A stored document has version {value.get('version')}, not {_VERSION}.")
    return str(value["text"])
