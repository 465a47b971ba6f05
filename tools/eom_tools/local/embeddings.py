"""Sentence embeddings from an ONNX encoder."""

import os

import numpy as np
from langchain_core.embeddings import Embeddings
from tokenizers import Tokenizer, Truncation

from eom_tools.local.files import model_file
from eom_tools.local.runtime import once_per_model, open_session

# The length at which all-MiniLM-L6-v2's authors cut their input.
_MAX_TOKENS = 256


class LocalEmbeddings(Embeddings):
    """Unit vectors from a mean-pooled encoder, downloaded and loaded on first use.

    Args:
        model: A Hugging Face name or a folder, with `tokenizer.json` and `onnx/model_quantized.onnx`.

    Example:
        >>> len(LocalEmbeddings().embed_query("Where is my card?"))
        384
    """

    def __init__(self, model: str | os.PathLike[str] = "Xenova/all-MiniLM-L6-v2") -> None:
        self.model = os.fspath(model)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One text a pass: the graph scales its activations per batch, so neighbours would change a vector.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return _shared_encoder(self.model).embed(text)


class _Encoder:
    def __init__(self, model: str) -> None:
        tokenizer = Tokenizer.from_file(model_file(model, "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        # A sentence is too little work to split, and callers' threads can then run side by side.
        self._session = open_session(model_file(model, "onnx/model_quantized.onnx"), threads=1)
        self._inputs = [node.name for node in self._session.get_inputs()]

    def embed(self, text: str) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        mean = states[0].mean(axis=0, dtype=np.float64)
        vector: list[float] = (mean / np.linalg.norm(mean)).tolist()
        return vector


_shared_encoder = once_per_model(_Encoder)
