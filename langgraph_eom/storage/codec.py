"""Stored values are JSON under zlib, whose checksum shows damage that a database would not notice."""

import json
import zlib
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from langgraph_eom.policy import Policy

T = TypeVar("T")


class DamagedValue(Exception):
    """A stored value does not read back."""


def pack(value: object) -> bytes:
    if isinstance(value, Policy):
        text = value.to_json()
    else:
        text = json.dumps(_adapter(cast(Hashable, type(value))).dump_python(value), separators=(",", ":"), default=list)
    return zlib.compress(text.encode(), level=1)


def unpack(kind: type[T], packed: bytes) -> T:
    try:
        text = zlib.decompress(packed)
        if kind is Policy:
            return cast(T, Policy.from_json(text))
        return cast(T, _adapter(cast(Hashable, kind)).validate_python(json.loads(text)))
    except (zlib.error, TypeError, ValueError):
        raise DamagedValue(f"a stored {kind.__name__} does not read back") from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
