"""A LangSmith dataset as a list of plain examples."""

from collections.abc import Iterable, Mapping
from typing import Any

from langsmith import schemas
from langsmith.utils import LangSmithError, LangSmithNotFoundError

from langgraph_eom.langsmith.connection import current_client

Examples = Iterable[Mapping[str, Any]] | Iterable[schemas.Example] | schemas.Dataset | str


def plain_examples(dataset: Examples) -> list[Any]:
    """LangSmith's examples become dicts, oldest first, however it listed them. Others are left as they are."""
    examples: list[Any] = _download(dataset) if isinstance(dataset, str | schemas.Dataset) else list(dataset)
    if all(isinstance(example, schemas.Example) for example in examples):
        examples.sort(key=lambda example: (example.created_at.timestamp(), example.id))
    return [_plain(example) if isinstance(example, schemas.Example) else example for example in examples]


def _download(dataset: str | schemas.Dataset) -> list[Any]:
    name = dataset if isinstance(dataset, str) else dataset.name
    client = current_client(f"Reading {name!r:.80} as the name of a LangSmith dataset")
    try:
        found = client.read_dataset(dataset_name=dataset) if isinstance(dataset, str) else dataset
        return list(client.list_examples(dataset_id=found.id))
    except LangSmithNotFoundError:
        raise ValueError(f"LangSmith has no dataset {name!r}.") from None
    except LangSmithError as error:
        raise OSError(f"The LangSmith dataset {name!r} could not be read ({type(error).__name__}).") from error


def _plain(example: schemas.Example) -> dict[str, Any]:
    parts = {"inputs": example.inputs, "outputs": example.outputs, "metadata": example.metadata}
    return {"id": str(example.id)} | {name: part or {} for name, part in parts.items()}
