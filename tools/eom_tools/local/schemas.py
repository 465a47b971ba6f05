"""JSON objects whose every field has a few known values."""

import json
from typing import Any


def field_values(schema: dict[str, Any]) -> dict[str, list[Any]]:
    """Each field's possible values, or nothing if some field is open-ended."""
    fields = {name: _values(field) for name, field in schema.get("properties", {}).items()}
    return fields if all(fields.values()) else {}


def describe_fields(schema: dict[str, Any]) -> str:
    """The part of the system prompt that asks for the object."""
    lines = ["Reply with a JSON object that has these fields:"]
    for name, values in field_values(schema).items():
        meaning = schema["properties"][name].get("description", "")
        lines.append(f"{_json(name)}: one of {_json(values)}. {meaning}".rstrip())
    return "\n".join(lines)


def object_parts(schema: dict[str, Any]) -> list[list[str]]:
    """For each field, the texts it may add to the object. Cut after commas, as the tokenizer would."""
    fields = field_values(schema)
    openers, closers = "{".ljust(len(fields)), "}".rjust(len(fields), ",")
    return [
        [f"{opener}{_json(name)}: {_json(value)}{closer}" for value in values]
        for (name, values), opener, closer in zip(fields.items(), openers, closers, strict=True)
    ]


def _values(field: dict[str, Any]) -> list[Any]:
    if "anyOf" in field:
        branches = [_values(branch) for branch in field["anyOf"]]
        return [value for branch in branches for value in branch] if all(branches) else []
    if "const" in field:
        return [field["const"]]
    by_type: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}
    return list(field.get("enum") or by_type.get(str(field.get("type")), []))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
