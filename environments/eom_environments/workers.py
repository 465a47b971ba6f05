"""One model call under the auction winner's prompt: to speak, or to call a tool."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from langgraph_eom import current_agent

NO_CALL = "No tool was called, or the call could not be read."


def speak(model: Runnable[Any, AIMessage], *paragraphs: str) -> str:
    return str(model.invoke(_prompt(paragraphs)).text)


def request(model: BaseChatModel, tools: Sequence[BaseTool], *paragraphs: str) -> ToolCall | None:
    """The model's first call to one of `tools`. It is made to call one, which small models seldom do unasked."""
    reply: AIMessage = model.bind_tools(tools, tool_choice="any").invoke(_prompt(paragraphs))
    return next((call for call in reply.tool_calls if call["name"] in [tool.name for tool in tools]), None)


def in_steps(schema: type[Any], *steps: Callable[[Any], Any]) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A worker that a retry resumes after its last finished step, so that no evaluation is spent twice."""
    nodes: list[Any] = [(step.__name__, step) for step in steps]
    graph = StateGraph(schema).add_sequence(nodes)
    return graph.add_edge(START, steps[0].__name__).compile()


def _prompt(paragraphs: Sequence[str]) -> list[BaseMessage]:
    return [SystemMessage(current_agent().system_prompt), HumanMessage("\n\n".join(filter(None, paragraphs)))]
