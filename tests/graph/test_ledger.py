"""Each transfer counts once, whatever LangGraph repeats."""

import os
import subprocess
import sys
from typing import TypedDict

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt

from langgraph_eom import Role, report_reward
from tests.fakes import THREAD, Log, relay, served, wire

PAID = {"a#0": 0.0, "b#0": 0.0, "c#0": -0.1}
RETRY = RetryPolicy(initial_interval=0, jitter=False, retry_on=ConnectionError)


class Count(TypedDict):
    log: list


def run(workers=None, state=Log, roles=None, **options):
    router, graph = wire(roles or relay("a", "b", "c"), workers, state, **options)
    app = graph.compile(checkpointer=InMemorySaver())
    app.invoke({"log": []}, THREAD)
    return app, lambda config=THREAD: router.episode(app.get_state(config))


def subgraph(*nodes, state=Count):
    graph = StateGraph(state).add_sequence([(f"n{index}", node) for index, node in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile()


def grows(state):
    return {**state, "log": [*state["log"], "x"]}


def test_each_winner_pays_the_one_before_and_wealth_is_in_the_state():
    app, record = run()
    assert [step["paid_to"] for step in record()["steps"]] == ["house", "a#0", "b#0"]
    assert record()["balances"] == pytest.approx(PAID)
    assert app.get_state(THREAD).values["eom"]["wealth"] == pytest.approx({"a#0": 0.9, "b#0": 0.9, "c#0": 0.8})


@pytest.mark.parametrize("worker", [grows, subgraph(grows)], ids=["whole state", "subgraph"])
def test_echoes_of_the_state_pay_nothing_twice(worker):
    _, record = run(dict.fromkeys("abc", worker), Count)
    assert record()["balances"] == pytest.approx(PAID)


def test_writing_back_the_current_values_changes_nothing():
    app, record = run(dict.fromkeys("abc", grows), Count)
    before = record()
    app.update_state(THREAD, app.get_state(THREAD).values)
    assert record() == before


def test_a_retried_router_and_worker_count_once():
    failures = {"predicate": 1, "worker": 2}

    def fail(what):
        failures[what] -= 1
        if failures[what] >= 0:
            raise ConnectionError

    def worker(state):
        report_reward(0.5)
        fail("worker")
        return {"log": ["a"]}

    roles = [Role("a", when=lambda state: fail("predicate") or True, final=True)]
    _, record = run({"a": worker}, StateGraph(Log).set_node_defaults(retry_policy=RETRY), roles)
    assert record()["balances"] == pytest.approx({"a#0": 0.4})
    assert failures == {"predicate": -1, "worker": -1}


def test_time_travel_from_any_checkpoint_gives_the_same_balances():
    app, record = run()
    for snapshot in list(app.get_state_history(THREAD))[1:]:
        assert app.invoke(None, snapshot.config)["log"] == ["a", "b", "c"]
        assert record()["balances"] == pytest.approx(PAID)


def pays_then_asks(state):
    report_reward(0.25)
    return {"log": [interrupt("?")]}


@pytest.mark.parametrize(
    "worker",
    [pays_then_asks, subgraph(pays_then_asks), subgraph(lambda state: report_reward(0.25), lambda s: interrupt("?"))],
)
def test_a_step_reward_counts_once_across_a_pause(worker):
    app, record = run({"a": worker}, Count, relay("a"))
    app.invoke(Command(resume={"log": ["yes"]}), THREAD)
    assert record()["steps"][0]["reward"] == 0.25
    assert record()["balances"] == pytest.approx({"a#0": 0.15})


@pytest.mark.parametrize("output", [None, {"log": ["a"]}, Command(update={"log": ["a"]})])
def test_step_rewards_add_up_and_may_come_from_a_tool(output):
    @tool
    def check() -> str:
        """Pay for a passing test."""
        report_reward(2)
        return "passed"

    def worker(state):
        report_reward(1)
        check.invoke({})
        return output

    _, record = run({"a": worker}, roles=relay("a"))
    assert record()["balances"] == pytest.approx({"a#0": 2.9})


def test_a_step_reward_must_be_a_number_inside_a_wrapped_node():
    with pytest.raises(RuntimeError, match="wrap"):
        report_reward(1)
    with pytest.raises(ValueError, match="finite"):
        run({"a": lambda state: report_reward(float("nan"))})


def test_the_ledger_cannot_be_set_through_the_input():
    forged = {"log": [], "eom": {"entry": "open", "episode": "x", "policy": "y", "on_trial": None}}
    assert served(wire(relay("a"))[1].compile(), forged)[1]["id"] != "x"


def test_a_long_episode_keeps_every_step_while_the_ledger_stays_small():
    app, record = run({"a": lambda state: None}, roles=[Role("a")], max_steps=100)
    assert len(record()["steps"]) == 100
    assert len(app.get_state(THREAD).values["eom"]["steps"]) <= 16
    assert record()["balances"] == pytest.approx({"a#0": -0.1})


STRICT = """
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel
from tests.fakes import THREAD, relay, wire

class Note(BaseModel):
    text: str

class State(BaseModel):
    log: list[Note] = []

workers = {"a": lambda s: {"log": [Note(text="a")]}, "b": lambda s: {"log": [Note(text=s.log[0].text + "b")]}}
router, graph = wire(relay("a", "b"), workers, State)
app = graph.compile(checkpointer=InMemorySaver(), interrupt_before=["b"])
app.invoke({"log": []}, THREAD)
print(app.invoke(None, THREAD)["log"][0].text, router.episode(app.get_state(THREAD))["end"])
"""


def test_strict_serialisation(pytestconfig):
    strict = os.environ | {"LANGGRAPH_STRICT_MSGPACK": "true"}
    done = subprocess.run(
        [sys.executable, "-c", STRICT], env=strict, cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("ab final role\n", "")
