"""Turns a plain function into a LangChain tool with bounded results."""

import json
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any

from anyio import to_thread
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import Field, ValidationError

MAX_RESULT_CHARACTERS = 40_000
_MAX_ERROR_CHARACTERS = 2_000

Query = Annotated[str, Field(pattern=r"\S", max_length=400, description="What to look for.")]
Page = Annotated[int, Field(ge=1, le=10_000, description="Which page of results, from 1.")]


def as_tool(function: Callable[..., str]) -> BaseTool:
    """The function's name, docstring and annotations are what the model sees."""

    @wraps(function)
    def run(**arguments: Any) -> str:
        return clipped(function(**arguments), MAX_RESULT_CHARACTERS)

    async def arun(**arguments: Any) -> str:
        # Not the loop's default executor: slow pages would fill its few threads and stall the graph's nodes.
        return await to_thread.run_sync(partial(run, **arguments), abandon_on_cancel=True)

    return StructuredTool.from_function(
        run, arun, handle_tool_error=_explain, handle_validation_error=_explain_arguments
    )


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def listing(results: list[dict[str, Any]], **facts: Any) -> str:
    """JSON that fits in a result: what does not fit is left off the end, and counted."""

    def render(count: int) -> str:
        omitted = {"omitted_for_length": len(results) - count} if count < len(results) else {}
        return json.dumps({**facts, **omitted, "results": results[:count]}, ensure_ascii=False)

    texts = map(render, range(len(results), 0, -1))
    return next((text for text in texts if len(text) <= MAX_RESULT_CHARACTERS), render(0))


def _explain(error: ToolException) -> str:
    return clipped(f"Error: {error}", _MAX_ERROR_CHARACTERS)


def _explain_arguments(error: Any) -> str:
    assert isinstance(error, ValidationError)
    problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    return _explain(ToolException("; ".join(problems)))
