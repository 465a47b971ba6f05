"""A graph of two roles, whose writer answers with its evolved prompt."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from langgraph_eom import Economy, EconomyRouter, Role, current_agent
from langgraph_eom.langsmith.rewards import outbox

PROJECT = "desk"
ROLES = [
    Role("research", when=lambda state: "notes" not in state),
    Role("writer", when=lambda state: "notes" in state, prompt="rude", final=True),
]
EXAMPLES = [{"inputs": {"question": f"q{n}"}, "outputs": {"answer": "polite"}} for n in range(4)]


class State(TypedDict, total=False):
    question: str
    notes: str
    answer: str


def research(state):
    return {"notes": interrupt("May I?") if state["question"] == "pause" else "found"}


def build(source, **options):
    router, graph = EconomyRouter(source, **options), StateGraph(State)
    graph.add_edge(START, router.add_to(graph))
    graph.add_node("research", research).add_edge("research", "router")
    graph.add_node("writer", router.wrap("writer", lambda state: {"answer": current_agent().prompt}))
    return graph.add_edge("writer", "router")


def economy():
    return Economy(ROLES, mutator=lambda parent, cases: parent.revised(prompt="polite"), seed=0)


def matches(example, output):
    return output["answer"] == example["outputs"]["answer"]


def delivered(server, client, name):
    """The runs called `name`, oldest first, once everything has arrived."""
    assert outbox.wait(30)
    client.flush()
    return sorted((run for run in server.runs.values() if run["name"] == name), key=lambda run: run["dotted_order"])
