"""Safetensors weights as an 8-bit ONNX graph, built from onnxruntime's own operators."""

import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from rich.console import Console
from rich.progress import Progress

from eom_tools.local.architecture import Architecture

GRAPH_FILE = "model.onnx"

_WEIGHTS_FILE = "weights.bin"
_CONTRIB = "com.microsoft"
# Fewer scales are faster: this is about a quarter quicker than 64.
_WIDEST_BLOCK = 256
_INT8_ARITHMETIC = 4
_PAGE = 4096

Weights = Callable[[str], NDArray[np.float32]]


def write_graph(architecture: Architecture, weights: Weights, folder: Path) -> None:
    """Write a graph from new tokens and the attention cache to the last position's logits."""
    with (folder / _WEIGHTS_FILE).open("wb") as data, (folder / GRAPH_FILE).open("wb") as graph:
        graph.write(_Builder(architecture, weights, data).build())
        for file in (data, graph):
            file.flush()
            os.fsync(file.fileno())


def cache_names(architecture: Architecture, tense: str) -> list[str]:
    """The attention cache's inputs (`past`) or outputs (`present`), two for each layer."""
    return [f"{tense}.{index}" for index in range(2 * architecture.num_hidden_layers)]


def _with_progress(layers: range) -> Iterator[int]:
    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        yield from progress.track(layers, description="Converting the model")


def _quantize(matrix: NDArray[np.float32], block: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    blocks = matrix.reshape(len(matrix), -1, block)
    scales = np.maximum(np.abs(blocks).max(axis=2), 1e-12) / 127
    return (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8), scales


class _Builder:
    def __init__(self, architecture: Architecture, weights: Weights, data: BinaryIO) -> None:
        self._shape, self._weights, self._data = architecture, weights, data
        self._block = math.gcd(_WIDEST_BLOCK, architecture.hidden_size, architecture.intermediate_size)
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._past, self._present = cache_names(architecture, "past"), cache_names(architecture, "present")

    def build(self) -> bytes:
        embeddings = self._weights("model.embed_tokens.weight")
        state = self._node("Gather", self._stored(embeddings.astype(np.float16)), "tokens")
        state = self._node("Cast", state, to=TensorProto.FLOAT)
        rotation = self._rotation()
        for layer in _with_progress(range(self._shape.num_hidden_layers)):
            state = self._node("Add", state, self._attention(state, layer, rotation))
            state = self._node("Add", state, self._feed_forward(state, layer))
        self._tensors.append(numpy_helper.from_array(np.array([-1], np.int64), "last"))
        state = self._norm(self._node("Gather", state, "last", axis=1), "model.norm")
        head = embeddings if self._shape.tie_word_embeddings else self._weights("lm_head.weight")
        self._nodes.append(helper.make_node("Identity", [self._multiply(state, head)], ["logits"]))
        return self._serialize()

    def _attention(self, state: str, layer: int, rotation: list[str]) -> str:
        name, pair = f"model.layers.{layer}", slice(2 * layer, 2 * layer + 2)
        state = self._norm(state, f"{name}.input_layernorm")
        packed = self._project(state, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        rotates = self._shape.rotates(layer)
        attended = self._node(
            "GroupQueryAttention",
            *(packed, "", "", *self._past[pair], "last_position", "length", *(rotation if rotates else ())),
            domain=_CONTRIB,
            num_heads=self._shape.num_attention_heads,
            kv_num_heads=self._shape.num_key_value_heads,
            do_rotary=int(rotates),
        )
        self._nodes[-1].output.extend(self._present[pair])
        return self._project(attended, f"{name}.self_attn.o_proj")

    def _feed_forward(self, state: str, layer: int) -> str:
        name = f"model.layers.{layer}"
        state = self._norm(state, f"{name}.post_attention_layernorm")
        gate = self._project(state, f"{name}.mlp.gate_proj")
        silu = self._node("QuickGelu", gate, domain=_CONTRIB, alpha=1.0)
        gated = self._node("Mul", silu, self._project(state, f"{name}.mlp.up_proj"))
        return self._project(gated, f"{name}.mlp.down_proj")

    def _rotation(self) -> list[str]:
        size = self._shape.head_size
        frequencies = self._shape.rope_theta ** (-np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(self._shape.max_position_embeddings), frequencies)
        return [self._stored(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def _norm(self, state: str, name: str) -> str:
        scale = self._stored(self._weights(f"{name}.weight"))
        return self._node("SimplifiedLayerNormalization", state, scale, epsilon=self._shape.rms_norm_eps)

    def _project(self, state: str, *names: str) -> str:
        return self._multiply(state, np.concatenate([self._weights(f"{name}.weight") for name in names]))

    def _multiply(self, state: str, matrix: NDArray[np.float32]) -> str:
        levels, scales = _quantize(matrix, self._block)
        return self._node(
            "MatMulNBits",
            state,
            self._stored(levels),
            self._stored(scales),
            domain=_CONTRIB,
            N=matrix.shape[0],
            K=matrix.shape[1],
            bits=8,
            block_size=self._block,
            accuracy_level=_INT8_ARITHMETIC,
        )

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}.{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _stored(self, array: NDArray[Any]) -> str:
        """Append an array to the weights file at once, so a large model is never whole in memory."""
        self._data.write(bytes(-self._data.tell() % _PAGE))
        tensor = TensorProto(
            name=f"weight.{len(self._tensors)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in {
            "location": _WEIGHTS_FILE,
            "offset": self._data.tell(),
            "length": array.nbytes,
        }.items():
            tensor.external_data.add(key=key, value=str(value))
        self._data.write(array.tobytes())
        self._tensors.append(tensor)
        return tensor.name

    def _serialize(self) -> bytes:
        value = helper.make_tensor_value_info
        cache: list[int | str] = [1, self._shape.num_key_value_heads, "capacity", self._shape.head_size]
        inputs = [
            value("tokens", TensorProto.INT64, [1, "new"]),
            value("last_position", TensorProto.INT32, [1]),
            value("length", TensorProto.INT32, [1]),
            *(value(name, TensorProto.FLOAT, cache) for name in self._past),
        ]
        outputs = [value(name, TensorProto.FLOAT, None) for name in ("logits", *self._present)]
        graph = helper.make_graph(self._nodes, "decoder", inputs, outputs, self._tensors)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)]
        model: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
        return model
