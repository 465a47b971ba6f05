"""The complete agent, with every tool, from which the untrained baselines are made."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, hook_config
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.store.memory import InMemoryStore

from eom_environments.baselines.task import Desk, State, Task


@dataclass(frozen=True)
class Turn:
    """A conversation's last reply, the model calls that it took, and the task's state after it."""

    reply: str
    calls: int
    state: State


def converse(model: BaseChatModel, task: Task, state: State, calls: int, note: str = "") -> Turn:
    desk = task.desk(state)
    pace = _Pace(desk, calls, must_answer=task.merit is None)
    agent = create_agent(model, desk.tools, system_prompt=task.instructions, middleware=[pace], store=InMemoryStore())
    # A thread of its own: a retry starts again from `state`, and must not remember results that are not in it.
    config: RunnableConfig = {"configurable": {"thread_id": uuid.uuid4().hex}}
    messages = agent.invoke({"messages": [HumanMessage(f"{desk.brief}\n\n{note}".strip())]}, config)["messages"]
    return Turn(str(messages[-1].text), max(1, _calls(messages)), state | desk.changes())


def _calls(messages: Sequence[BaseMessage]) -> int:
    return sum(isinstance(message, AIMessage) for message in messages)


class _Pace(AgentMiddleware):
    """Starts with a tool, as the partial agents do, keeps the last call for the answer, and stops in time."""

    def __init__(self, desk: Desk, calls: int, *, must_answer: bool) -> None:
        self._desk, self._allowed, self._must_answer = desk, calls, must_answer

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        over = _calls(state["messages"]) >= self._allowed or self._desk.exhausted()
        return {"jump_to": "end"} if over else None

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        made = _calls(request.messages)
        if request.tools and self._must_answer and made == self._allowed - 1:
            request = request.override(tool_choice="none")
        elif request.tools and not made:
            request = request.override(tool_choice="any")
        return handler(request)
