"""Tasks that are a search: agents leave each other notes, and go on until their evaluations are spent."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel

from langgraph_eom import EconomyRouter, current_agent


class SearchState(BaseModel):
    """The state that every search's graph has.

    Attributes:
        shared: Whether the episode goes on with training's search. If not, it is a whole search of its own.
        spent: The evaluations that this episode has used.
        last: The role that acted last.
        notes: The latest word of each role, oldest first.
    """

    shared: bool = False
    spent: int = 0
    steps: int = 0
    last: str = ""
    notes: dict[str, str] = {}

    def noting(self, note: str) -> dict[str, Any]:
        """The update that ends the acting agent's step."""
        role = current_agent().role
        earlier = {name: text for name, text in self.notes.items() if name != role}
        return {"notes": earlier | {role: note}, "last": role, "steps": self.steps + 1}

    def with_notes(self, facts: str) -> str:
        return "\n\n".join([facts, *(f"{role}: {note}" for role, note in self.notes.items())])


def search_graph(
    schema: type[SearchState],
    begin: Callable[[Any], Any],
    router: EconomyRouter,
    workers: Mapping[str, Any],
    is_over: Callable[[Any], bool],
) -> StateGraph[Any, Any, Any, Any]:
    """`begin`, then one auction after another until `is_over`."""
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(schema)

    def go_on(node: str, target: str) -> None:
        graph.add_conditional_edges(node, lambda state: END if is_over(state) else target, [target, END])

    graph.add_node("begin", RunnableLambda(begin)).add_edge(START, "begin")
    go_on("begin", router.add_to(graph))
    for role, worker in workers.items():
        graph.add_node(role, router.wrap(role, worker))
        go_on(role, router.name)
    return graph
