"""A team of three that answers a question. supervisor.py and economy.py differ only in who routes it.

Run it with a question and, if MODEL is not set, a model such as openai:gpt-5-mini.
"""

import os
import sys

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langgraph.graph import START, MessagesState, StateGraph

TEAM = {
    "research": ("Facts are missing.", "List the facts that the question needs."),
    "math": ("A calculation is needed and not yet done.", "Do the calculation, step by step."),
    "writer": ("Enough is known to answer.", "Give the final answer in one sentence."),
}


def build(model):
    graph = StateGraph(MessagesState)
    brief = ("system", f"Reply with only the name of the member who should act next: {TEAM}")
    graph.add_node("router", lambda state: None).add_edge(START, "router")
    graph.add_conditional_edges("router", lambda state: model.invoke([brief, *state["messages"]]).text, list(TEAM))
    for name, (_, prompt) in TEAM.items():
        graph.add_node(name, create_agent(model, system_prompt=prompt, name=name))
    graph.add_edge("research", "router").add_edge("math", "router").set_finish_point("writer")
    return graph.compile()


if __name__ == "__main__":
    question = sys.argv[1] if len(sys.argv) > 1 else "How many legs do three spiders and three ants have?"
    model = init_chat_model(sys.argv[2] if len(sys.argv) > 2 else os.environ.get("MODEL", "openai:gpt-5-mini"))
    for message in build(model).invoke({"messages": question})["messages"]:
        print(f"{message.name or 'user'}: {message.text}")
