"""The part of a model's `config.json` that decides its graph."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError


class Architecture(BaseModel, frozen=True):
    """A Llama-style decoder. The fields with one allowed value are features that the graph lacks."""

    model_type: Literal["llama", "smollm3"]
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    tie_word_embeddings: bool = False
    no_rope_layers: tuple[bool, ...] | None = None
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    rope_scaling: None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join(map(str, (*fault["loc"], fault["msg"])))
            raise ValueError(f"{path} does not describe a SmolLM2 or SmolLM3 model ({cause}).") from None

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

    def rotates(self, layer: int) -> bool:
        # Despite its name, the list is true for the layers that do use rotary positions.
        return self.no_rope_layers is None or self.no_rope_layers[layer]
