"""One team of `create_agent` workers, wired as a market and in four other ways."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool, tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm

from benchmarks.speed.provider import FINISH, SUPERVISOR, WORKER, Provider, worker_of
from benchmarks.speed.worlds import Task, World
from langgraph_eom import EconomyRouter

App = CompiledStateGraph[Any, Any, Any, Any]


def inputs(task: Task) -> dict[str, Any]:
    # Only the swarm reads `active_agent`. It has no router, so it is told who starts, for free.
    return {"messages": [("user", task.text)], "active_agent": task.route[0]}


@dataclass(frozen=True)
class Served:
    """Totals over some tasks. One is completed if every worker on its route had its say."""

    tasks: int = 0
    completed: int = 0
    routing: int = 0
    acting: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Served") -> "Served":
        return Served(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def serve(app: App, tasks: Sequence[Task], provider: Provider) -> Served:
    """Run the tasks one after another, and count the calls where the server receives them."""
    provider.requests.clear()
    started, completed = time.perf_counter(), 0
    for task in tasks:
        said = {message.text for message in app.invoke(inputs(task))["messages"]}
        completed += all(words in said for _, words in task.turns)
    seconds, acting = time.perf_counter() - started, sum(bool(worker_of(call)) for call in provider.requests)
    return Served(len(tasks), completed, len(provider.requests) - acting, acting, seconds)


def worker(name: str, model: BaseChatModel, tools: Sequence[BaseTool] = ()) -> App:
    return create_agent(model, tools, system_prompt=f"{WORKER}{name}.", name=name)


def routed(router: EconomyRouter, workers: dict[str, Any], schema: type[Any] = MessagesState) -> StateGraph[Any]:
    graph = StateGraph(schema)
    graph.add_edge(START, router.add_to(graph))
    for name, node in workers.items():
        graph.add_node(name, node).add_edge(name, router.name)
    return graph


def market(world: World, model: BaseChatModel, router: EconomyRouter) -> App:
    return routed(router, {name: router.wrap(name, worker(name, model)) for name in world.conditions}).compile()


def _briefing(world: World) -> str:
    members = (f"- {name}: {when}" for name, when in world.conditions.items())
    return "\n".join([f"{SUPERVISOR} Choose who acts next, or {FINISH}.", *members])


def supervisor(world: World, model: BaseChatModel) -> App:
    workers: list[Any] = [worker(name, model) for name in world.conditions]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return create_supervisor(workers, model=model, prompt=_briefing(world)).compile()


def swarm(world: World, model: BaseChatModel) -> App:
    handoffs = {name: create_handoff_tool(agent_name=name, description=when) for name, when in world.conditions.items()}
    workers: list[Any] = [
        worker(name, model, [handoff for other, handoff in handoffs.items() if other != name]) for name in handoffs
    ]
    return create_swarm(workers, default_active_agent=workers[0].name).compile()


def workers_as_tools(world: World, model: BaseChatModel) -> App:
    def as_tool(name: str, when: str) -> BaseTool:
        agent = worker(name, model)

        @tool(name, description=when)
        def delegate(request: str) -> str:
            return str(agent.invoke({"messages": [("user", request)]})["messages"][-1].text)

        return delegate

    return create_agent(model, [as_tool(*role) for role in world.conditions.items()], system_prompt=_briefing(world))


def hand_written(world: World, model: BaseChatModel) -> App:
    briefing = SystemMessage(_briefing(world))

    def supervise(state: MessagesState) -> Command[Any]:
        choice = model.invoke([briefing, *state["messages"]]).text
        return Command(goto=END if choice == FINISH else choice)

    graph = StateGraph(MessagesState).add_node("supervisor", supervise).add_edge(START, "supervisor")
    for name in world.conditions:
        graph.add_node(name, worker(name, model)).add_edge(name, "supervisor")
    return graph.compile()


SWARM = "langgraph-swarm"
PEERS: dict[str, Callable[[World, BaseChatModel], App]] = {
    "langgraph-supervisor": supervisor,
    "workers as tools": workers_as_tools,
    "hand-written supervisor": hand_written,
    SWARM: swarm,
}
