"""Which LangSmith to talk to: the one that LangChain itself would trace to."""

import os

from langchain_core.callbacks import CallbackManager
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tracers.langchain import LangChainTracer, get_client
from langsmith import Client, get_tracing_context

from langgraph_eom.graph.tracing import tracer_in

SETTINGS = ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY", "LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT")


def current_client(purpose: str) -> Client:
    """The client of the enclosing `tracing_context`, or else of the environment."""
    client: Client | None = get_tracing_context().get("client")
    if client is None and not any(map(os.environ.get, SETTINGS)):
        raise ValueError(f"{purpose} needs LANGSMITH_API_KEY, which is not set.")
    return client or get_client()


def current_tracer(config: RunnableConfig | None) -> LangChainTracer | None:
    """The tracer that a run with `config` would get; `None` if tracing is off."""
    if get_tracing_context().get("enabled") in (False, "local"):
        return None
    return tracer_in(CallbackManager.configure(ensure_config(config).get("callbacks")))
