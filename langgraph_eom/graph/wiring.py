"""Fitting the router into the user's graph when it is compiled, once all its nodes are known."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypedDict

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import END, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from langgraph_eom.graph.channels import LEDGER, OPENING, state_builder
from langgraph_eom.graph.nodes import Node
from langgraph_eom.graph.workers import Worker
from langgraph_eom.market.agents import Agent

Graph = StateGraph[Any, Any, Any, Any]
AgentFor = Callable[[Mapping[str, Any], RunnableConfig], Agent]


def before_compile(graph: Graph, prepare: Callable[[], None]) -> None:
    """`compile` validates first, and nodes may be added in any order until then."""
    validate = graph.validate

    def prepare_and_validate(*args: Any, **kwargs: Any) -> Any:
        prepare()
        return validate(*args, **kwargs)

    graph.validate = prepare_and_validate  # type: ignore[method-assign]


def check_nodes(graph: Graph, roles: Iterable[str], own: Collection[str]) -> None:
    if missing := [role for role in roles if role not in graph.nodes]:
        valid = [name for name in graph.nodes if name not in own]
        raise ValueError(f"The graph has no node for the role {missing[0]!r}. Its nodes are: {valid}.")


def reading(graph: Graph, keys: Mapping[str, Any]) -> type[Any]:
    """An input schema for channels that the graph already has."""
    schema: type[Any] = TypedDict("RouterInput", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
    graph.schemas[schema] = dict(keys)
    return schema


def let_read(graph: Graph, node: str, keys: Mapping[str, Any]) -> None:
    graph.nodes[node] = dataclasses.replace(graph.nodes[node], input_schema=reading(graph, keys), cache_policy=None)


def close_through(graph: Graph, router: str, roles: Iterable[str]) -> frozenset[str]:
    """Send roles that lead only to END through the router, which closes the episode; and return them."""
    exits = [
        role
        for role in roles
        if [end for start, end in graph.edges if start == role] == [END]
        and not (graph.branches.get(role) or graph.nodes[role].ends)
    ]
    for role in exits:
        graph.edges.remove((role, END))
        graph.edges.add((role, router))
    return frozenset(exits)


def wrap_node(graph: Graph, role: str, agent_for: AgentFor) -> None:
    """Let the node read the ledger, while the worker, its edges and its cache still get the user's state."""
    spec = graph.nodes[role]
    if isinstance(spec.runnable, Node):
        return
    assert isinstance(spec.runnable, Runnable)
    own = graph.schemas[spec.input_schema]
    worker = Worker(spec.runnable, state_builder(spec.input_schema, own), agent_for)
    if cache := spec.cache_policy:
        key = cache.key_func

        def key_with_prompt(value: Any) -> bytes:
            user_key, agent = key(worker.own_input(value)), agent_for(value, {})
            return repr((user_key, agent.name, agent.system_prompt)).encode()

        cache = dataclasses.replace(cache, key_func=key_with_prompt)
    schema = reading(graph, {**own, LEDGER: graph.channels[LEDGER], OPENING: graph.channels[OPENING]})
    node = Node(role, worker.steps, spec.runnable)
    graph.nodes[role] = dataclasses.replace(spec, runnable=node, input_schema=schema, cache_policy=cache)
    for name, branch in graph.branches.get(role, {}).items():
        graph.branches[role][name] = branch._replace(input_schema=branch.input_schema or spec.input_schema)


def calls_tools(runnable: object) -> bool:
    """Whether a node is, or holds, a `ToolNode`: what `create_agent` builds when it is given tools."""
    if isinstance(runnable, ToolNode):
        return bool(runnable.tools_by_name)
    if isinstance(runnable, Node):
        return any(map(calls_tools, runnable.deps))
    nodes = runnable.nodes.values() if isinstance(runnable, Pregel) else ()
    return any(calls_tools(part) for node in nodes for part in (node.bound, *node.subgraphs))
