"""A user's project: a graph in two modules, whose writer answers with the prompt that the policy gives it."""

from langgraph_eom import Policy, Role

GRAPH = """
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from helpers.steps import check
from langgraph_eom import EconomyRouter, Role, current_agent

NOTES = "notes.txt"
PROMPT = Path("prompts/writer.txt").read_text()
KEYS = [file.read_text() for file in map(Path, (".env", "api_key.txt")) if file.exists()]
roles = [
    Role("check", when=lambda state: len(state["messages"]) == 1),
    Role("writer", when=lambda state: len(state["messages"]) > 1, prompt=PROMPT, final=True),
]


def build(source):
    router, graph = EconomyRouter(source), StateGraph(MessagesState)
    graph.add_edge(START, router.add_to(graph))
    graph.add_node("check", check).add_edge("check", "router")
    graph.add_node("writer", router.wrap("writer", lambda state: {"messages": AIMessage(current_agent().prompt)}))
    return graph.add_edge("writer", "router")
"""
STEPS = """
from langgraph.types import interrupt

from . import words


def check(state):
    import networkx

    return {"messages": [("ai", interrupt("May I?") if state["messages"][0].text == "pause" else words.FINE)]}
"""
FILES = {
    "graph.py": GRAPH,
    "helpers/__init__.py": "",
    "helpers/steps.py": STEPS,
    "helpers/words.py": "FINE = 'fine'",
    "unrelated.py": "",
    "prompts/writer.txt": "first",
    "api_key.txt": "from-the-key-file",
    "notes.txt": "private",
    ".env": "OPENAI_API_KEY=from-the-env-file",
}


def write_project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return policy("first").save(folder / "trained.json")


def policy(prompt):
    """Founded on roles of the same shape as the project's."""
    return Policy.from_roles([Role("check", when=bool), Role("writer", when=bool, prompt=prompt, final=True)])
