"""Choosing a reply's tokens, freely or from given strings."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from eom_tools.local.decoder import Continuation, Floats
from eom_tools.local.prompt import ChatFormat

FinishReason = Literal["stop", "length"]


class Reply:
    """The text that follows a prompt, with its length in tokens and why it ended."""

    def __init__(
        self,
        continuation: Continuation,
        chat_format: ChatFormat,
        temperature: float,
        rng: np.random.Generator,
    ) -> None:
        self._continuation, self._format = continuation, chat_format
        self._temperature, self._rng = temperature, rng
        self.length = 0
        self.finish_reason: FinishReason = "stop"

    def choose(self, options: Sequence[str]) -> str:
        """Walk the trie of the options' tokens. The model is asked only where it branches."""
        end = self._format.end
        paths = {option: [*self._format.encode(option), end] for option in options}
        while True:
            allowed = sorted({path[0] for path in paths.values()})
            token = allowed[self._sample(self._continuation.logits()[allowed]) if len(allowed) > 1 else 0]
            paths = {option: path[1:] for option, path in paths.items() if path[0] == token}
            if token == end:
                return next(iter(paths))
            self._append(token)

    def write(self, max_tokens: int, stop: Sequence[str]) -> Iterator[str]:
        """Yield free text, up to the end of the turn, a stop string or `max_tokens` in all."""
        stream, held = self._format.tokenizer.decode_stream(skip_special_tokens=True), ""
        while self.length < max_tokens:
            token = self._sample(self._continuation.logits())
            if token == self._format.end:
                break
            self._append(token)
            text, held = split_at_marker(held + (stream.step(token) or ""), stop)
            yield text
            if held.startswith(tuple(stop)):
                return
        else:
            self.finish_reason = "length"
        yield held

    def _append(self, token: int) -> None:
        self._continuation.append(token)
        self.length += 1

    def _sample(self, logits: Floats) -> int:
        # The largest logit after Gumbel noise is a draw from the softmax at that temperature.
        noise = self._rng.gumbel(scale=self._temperature, size=len(logits)) if self._temperature else 0
        return int(np.argmax(logits + noise))


def split_at_marker(text: str, markers: Sequence[str]) -> tuple[str, str]:
    """Cut before the first marker or, failing that, before an ending that may still grow into one."""
    whole = (text.index(marker) for marker in markers if marker in text)
    begun = (at for at in range(len(text)) if any(marker.startswith(text[at:]) for marker in markers))
    cut = min(whole, default=next(begun, len(text)))
    return text[:cut], text[cut:]
