"""Embeddings, packed and cached."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from langchain_core.embeddings import Embeddings

from langgraph_eom.effects import Call, Steps
from langgraph_eom.market.episodes import Episode
from langgraph_eom.market.kernel import pack_vector

CACHED_TEXTS = 8192


class Embedder:
    """Each auction embeds only the text that is new since the last one."""

    def __init__(self, embeddings: Embeddings) -> None:
        if not hasattr(embeddings, "embed_documents"):
            raise TypeError(f"`embeddings` is a LangChain `Embeddings` object, not {embeddings!r}.")
        self.embeddings = embeddings
        self.name = _model_name(embeddings)
        self._cache: OrderedDict[str, str] = OrderedDict()
        self._lock = threading.Lock()

    def vectors(self, texts: Iterable[str]) -> Steps[dict[str, str]]:
        with self._lock:
            found = {text: self._cache.get(text, "") for text in texts}
        if missing := [text for text, vector in found.items() if not vector]:
            # Some providers refuse an empty string.
            batch, model = [text if text.strip() else "(empty)" for text in missing], self.embeddings
            raw = yield Call(lambda: model.embed_documents(batch), lambda: model.aembed_documents(batch))
            found.update(zip(missing, map(pack_vector, raw), strict=True))
        with self._lock:
            for text, vector in found.items():
                self._cache[text] = vector
                self._cache.move_to_end(text)
            while len(self._cache) > CACHED_TEXTS:
                self._cache.popitem(last=False)
        return found

    def vectors_of(self, episode: Episode) -> Steps[dict[str, str]]:
        """What settlement needs to teach the conditions from this episode."""
        seen = [episode.saw(index) for index, step in enumerate(episode.steps) if step.stage is not None]
        return (yield from self.vectors([episode.task, *filter(None, seen)] if seen else []))


def check_embeddings(learned_with: str | None, embedder: Embedder | None) -> None:
    if learned_with and (embedder is None or embedder.name != learned_with):
        given = f"{embedder.name!r} was given" if embedder else "pass it as `embeddings=`"
        raise ValueError(f"The policy's conditions were learned with the embedding model {learned_with!r}; {given}.")


def _model_name(embeddings: Embeddings) -> str:
    model = getattr(embeddings, "underlying_embeddings", embeddings)
    names = (getattr(model, field, None) for field in ("model", "model_name", "model_id"))
    name = next((name for name in names if isinstance(name, str) and name), type(model).__name__)
    size = getattr(model, "dimensions", None) or getattr(model, "size", None)
    return f"{name} ({size} dimensions)" if isinstance(size, int) else name
