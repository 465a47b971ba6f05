"""Auctions and episodes as named runs in a LangSmith trace. With tracing off, none of this runs."""

from collections.abc import Callable
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tracers import LangChainTracer
from langsmith import get_current_run_tree

from langgraph_eom.effects import Steps, arun, invoke, run

T = TypeVar("T")


def is_traced(config: RunnableConfig) -> bool:
    callbacks = config.get("callbacks")
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks or ()
    return any(isinstance(handler, LangChainTracer) for handler in handlers)


def named_run(
    name: str,
    inputs: dict[str, Any],
    config: RunnableConfig,
    steps: Callable[[RunnableConfig], Steps[T]],
    shown: Callable[[T], dict[str, Any]],
) -> Steps[T]:
    """Run `steps`, with the calls it makes nested under a run that shows its result."""
    if not is_traced(config):
        return (yield from steps(config))
    results: list[T] = []

    def blocking(_: Any, config: RunnableConfig) -> dict[str, Any]:
        results.append(run(steps(config)))
        return shown(results[0])

    async def awaitable(_: Any, config: RunnableConfig) -> dict[str, Any]:
        results.append(await arun(steps(config)))
        return shown(results[0])

    yield from invoke(RunnableLambda(blocking, awaitable, name=name), inputs, config)
    return results[0]


def show(name: str, content: dict[str, Any], config: RunnableConfig) -> Steps[None]:
    if is_traced(config):
        yield from invoke(RunnableLambda(lambda _: content, name=name), {}, config)


def label_trace(config: RunnableConfig, metadata: dict[str, str]) -> str | None:
    """Add `metadata` to the root run, and return that run's id: the handle for later feedback."""
    if not (is_traced(config) and (current := get_current_run_tree())):
        return None
    root = current
    while root.parent_run is not None:
        root = root.parent_run
    root.add_metadata(metadata)
    return str(current.trace_id)
