"""Train a team from rewards, freeze it to policy.json, and serve it.

Run it with a model such as openai:gpt-5-mini, or set MODEL. It makes about 200 model calls.
"""

import os
import sys

from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver

from langgraph_eom import Budget, Economy, Policy, Reward, Role, create_economy

ROLES = [
    Role("math", when="A calculation is needed and not yet done.", prompt="Do the calculation."),
    Role("writer", when="Enough is known to answer.", prompt="Answer the question.", final=True),
]
EXAMPLES = [
    {
        "inputs": {"messages": f"There are {boxes} boxes of {pens} pens. How many pens is that?"},
        "outputs": {"answer": f"The answer is {boxes * pens}."},
    }
    for boxes in range(3, 8)
    for pens in (6, 14, 23, 37)
]


def reward(example, output):
    """Nobody has told the team the house style; it learns that from the feedback."""
    wanted, given = example["outputs"]["answer"], output["messages"][-1].text.strip()
    return Reward(1.0) if given == wanted else Reward(0.0, feedback=f"The whole reply should have been: {wanted}")


def build(source, model):
    return create_economy(source, model=model, fallback="writer", max_steps=3)


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else os.environ.get("MODEL", "openai:gpt-5-mini")
    model = init_chat_model(name, max_retries=0)

    economy = Economy(ROLES, mutator=model, seed=0)
    graph = build(economy, model).compile()
    result = economy.train(graph, EXAMPLES[5:], reward, valset=EXAMPLES[:5], budget=Budget(model_calls=200))
    print(result)
    result.policy.save("policy.json")

    app = build(Policy.load("policy.json", roles=ROLES), model).compile(checkpointer=InMemorySaver())
    output = app.invoke({"messages": "What is 6 times 7?"}, {"configurable": {"thread_id": "1"}})
    print(output["messages"][-1].text)
