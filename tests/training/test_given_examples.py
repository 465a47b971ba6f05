"""Examples that a person gives. The worker is a stand-in that copies the last example."""

import pytest
from langchain.agents import create_agent
from langgraph.graph import MessagesState

from langgraph_eom import Budget, Economy, Policy, Solved, evaluate, evolving
from tests.fakes import wire
from tests.training.test_nearest import KNOWN, ROLE, copier, reward, tickets

UNTRAINED = Policy.from_roles([ROLE])


def app_of(source, model=None):
    return wire(source, {"desk": create_agent(evolving(model or copier()))}, MessagesState)[1].compile()


def labelled(rows):
    return (Solved(row["inputs"]["messages"], answer=row["outputs"]) for row in rows)


def test_they_are_served_masked_and_with_no_training():
    policy = UNTRAINED.edit("desk", examples=labelled(tickets(range(10))))
    policy = Policy.from_json(policy.to_json(), roles=[ROLE])
    assert evaluate(app_of(policy), tickets(range(20, 30)), reward).mean == 1
    assert "example.com" not in policy.to_json()
    assert policy.agents[0].standing > 0 == UNTRAINED.edit("desk", examples=KNOWN).agents[0].standing


def test_they_join_those_that_an_agent_has_and_correct_them():
    policy, corrected = UNTRAINED.edit("desk", examples=KNOWN), Solved(KNOWN[0].request, answer="MONEY")
    assert policy.edit("desk", examples=[corrected]).agents[0].examples == (*KNOWN[1:], corrected)
    assert policy.edit("desk", examples=[corrected], drop_examples=True).agents[0].examples == (corrected,)
    many = [Solved(f"Case {n}", answer="X") for n in range(499)]
    assert policy.edit("desk", examples=many).agents[0].examples == (KNOWN[-1], *many)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([KNOWN[0], ("Hi", "Hello")], "Example 2 is a tuple"),
        ([Solved("Hi", "Hello")], "an `answer`"),
        ([Solved("Hi", answer=3)], "text as its `answer`, not 3"),
        ([Solved("Hi", answer="pay", arguments="[1]")], "JSON object"),
        ([Solved("Hi " * 500, answer="Hello")], "max_prompt_chars"),
        (KNOWN * 101, "keeps 500 examples, not 505"),
        ([], "some `examples`"),
    ],
)
def test_one_that_could_not_be_shown_is_refused(examples, message):
    with pytest.raises(ValueError, match=message):
        UNTRAINED.edit("desk", examples=examples)


def test_a_stored_run_keeps_them_and_training_adds_to_them(tmp_path):
    Economy([ROLE], run_dir=tmp_path).edit("desk", examples=iter(KNOWN[:3]))
    economy = Economy.open(tmp_path, roles=[ROLE])
    result = economy.train(app_of(economy), tickets(range(100)), reward, budget=Budget(episodes=200), progress=False)
    assert result.policy.agents[0].examples[:3] == KNOWN[:3]
    assert evaluate(app_of(result.policy), tickets(range(200, 210)), reward).mean == 1


def test_the_guard_shows_no_row_its_own_example():
    rows = [{"inputs": {"messages": f"Code {n}"}, "outputs": f"ANSWER {n}"} for n in range(40)]
    economy, model = Economy(UNTRAINED.edit("desk", examples=labelled(rows[:30]))), copier()
    economy.train(app_of(economy, model), rows[10:], reward, valset=rows[:10], budget=Budget(episodes=120))
    asked = [[message.text for message in request if message.type == "human"] for request in model.requests]
    assert {"Code 0", "Code 9"} <= {requests[-1] for requests in asked}
    assert not [requests for requests in asked if requests[-1] in requests[:-1]]
    assert evaluate(app_of(economy.policy()), rows[:10], reward).mean == 1
