"""Handing the winner's evolved prompt to a worker, and taking its step reward."""

import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import ParentCommand
from langgraph.pregel import Pregel
from langgraph.runtime import get_runtime
from langgraph.types import Command
from pydantic import BaseModel

from langgraph_eom.effects import Steps, invoke
from langgraph_eom.graph.channels import LEDGER
from langgraph_eom.market import ledger
from langgraph_eom.market.agents import Agent
from langgraph_eom.market.episodes import Reward

PROMPT_ID = "eom-evolved-prompt"
# Steps that failed are never resumed, so the oldest are forgotten.
PAUSED_STEPS_KEPT = 10_000


@dataclasses.dataclass
class _Turn:
    """`rewards` is kept for each graph task, with the attempt it came from, so that a rerun replaces it."""

    agent: Agent
    rewards: dict[str, tuple[object, float]]
    run: object = dataclasses.field(default_factory=object)


_turn: ContextVar[_Turn | None] = ContextVar("eom_turn", default=None)
_reporting = threading.Lock()


def current_agent() -> Agent:
    """The auction's winner, inside a node added with `router.wrap`: its `.name`, `.role` and `.prompt`."""
    return _current_turn("current_agent").agent


def report_reward(value: float) -> None:
    """Pay a step reward to the acting agent, from inside a wrapped node or one of its tools."""
    turn, task = _current_turn("report_reward"), get_runtime().execution_info
    key, attempt = (task.task_id, (turn.run, task.node_attempt)) if task else ("", turn.run)
    amount = Reward(value).value
    with _reporting:
        earlier_attempt, earlier = turn.rewards.get(key, (None, 0.0))
        turn.rewards[key] = (attempt, amount + (earlier if earlier_attempt == attempt else 0.0))


def _current_turn(caller: str) -> _Turn:
    if (turn := _turn.get()) is None:
        raise RuntimeError(f"`{caller}()` works only inside a node added with `router.wrap(name, worker)`.")
    return turn


class Worker:
    """The user's node, run as the winner of its role."""

    def __init__(
        self,
        inner: Runnable[Any, Any],
        build_state: Callable[[Mapping[str, Any]], Any],
        agent_for: Callable[[Mapping[str, Any], RunnableConfig], Agent],
    ) -> None:
        self._inner, self._build_state, self._agent_for = inner, build_state, agent_for
        # A function reads `current_agent()`; an extra message could break one that indexes its messages.
        self._takes_prompt = isinstance(inner, Pregel) and "messages" in inner.channels
        self._paused: OrderedDict[str, dict[str, tuple[object, float]]] = OrderedDict()

    def own_input(self, value: Any) -> Any:
        # A `Send` brings its own payload instead of the channels.
        return self._build_state(value) if _has_ledger(value) else value

    def cache_key(self, users_key: Callable[[Any], str | bytes], value: Any) -> bytes:
        """Another prompt must not be served this one's cached output."""
        if _has_ledger(value) and (steps := value[LEDGER].get("steps")):
            acting = (value[LEDGER]["policy"], steps[-1]["agent"])
        else:
            acting = ("", self._agent_for({}, {}).system_prompt)
        return repr((users_key(self.own_input(value)), acting)).encode()

    def handle_error(self, handler: Runnable[Any, Any], value: Any, config: RunnableConfig) -> Steps[Any]:
        return (yield from invoke(handler, self.own_input(value), config))

    def steps(self, value: Any, config: RunnableConfig) -> Steps[Any]:
        channels = value if _has_ledger(value) else {}
        task = config.get("metadata", {}).get("langgraph_checkpoint_ns", "")
        turn = _Turn(self._agent_for(channels, config), self._paused.pop(task, {}))
        state = self.own_input(value)
        if prompted := self._takes_prompt and bool(turn.agent.system_prompt):
            prompt = SystemMessage(turn.agent.system_prompt, id=PROMPT_ID)
            state = _with_messages(state, lambda messages: [prompt, *messages])
        token = _turn.set(turn)
        try:
            output = yield from invoke(self._inner, state, config)
        except ParentCommand as handoff:
            command = _without_prompt(handoff.args[0])
            if (paid := _reward_update(turn, channels)) and isinstance(command.update or {}, dict):
                command = dataclasses.replace(command, update={**(command.update or {}), **paid})
            raise ParentCommand(command) from None
        except Exception:
            # A subgraph resumes after its finished nodes, and those will not report again.
            if turn.rewards and isinstance(self._inner, Pregel):
                self._paused[task] = turn.rewards
                if len(self._paused) > PAUSED_STEPS_KEPT:
                    self._paused.popitem(last=False)
            raise
        finally:
            _turn.reset(token)
        output = _without_prompt(output) if prompted else output
        if paid := _reward_update(turn, channels):
            return [*(output if isinstance(output, list | tuple) else [output]), Command(update=paid)]
        return output


def _reward_update(turn: _Turn, channels: Mapping[str, Any]) -> dict[str, Any] | None:
    if not (turn.rewards and channels.get(LEDGER, {}).get("steps")):
        return None
    return {LEDGER: ledger.step_reward(channels[LEDGER], sum(amount for _, amount in turn.rewards.values()))}


def _has_ledger(value: Any) -> bool:
    return isinstance(value, dict) and LEDGER in value


def _with_messages(state: Any, change: Callable[[list[Any]], list[Any]]) -> Any:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    if not isinstance(messages, list):
        return state
    if isinstance(state, BaseModel):
        return state.model_copy(update={"messages": change(messages)})
    if isinstance(state, Mapping):
        return {**state, "messages": change(messages)}
    return dataclasses.replace(state, messages=change(messages))


def _without_prompt(output: Any) -> Any:
    if isinstance(output, Command):
        return dataclasses.replace(output, update=_without_prompt(output.update))
    return _with_messages(output, lambda messages: [m for m in messages if getattr(m, "id", None) != PROMPT_ID])
