import asyncio
import json
import operator
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import CachePolicy, Command, interrupt
from pydantic import BaseModel, ConfigDict, Field, field_validator

from langgraph_eom import EconomyRouter, Policy, Role, Rules
from tests.fakes import THREAD, FakeChat, Log, in_line, logs, relay, served, wire


@dataclass
class DataLog:
    log: Annotated[list, operator.add] = field(default_factory=list)
    tone: str = "plain"


class ModelLog(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True)
    log: Annotated[list, operator.add] = []
    tone: str = Field("PLAIN", alias="voice", validate_default=True)

    @field_validator("tone")
    @classmethod
    def lowered(cls, tone):
        return tone.lower()


def asks(state):
    return {"log": [interrupt("Go on?")]}


@pytest.mark.parametrize("schema", [Log, DataLog, ModelLog])
def test_the_users_state_is_unchanged(schema):
    app = wire(relay("a", "b"), state=schema)[1].compile()
    assert app.invoke({"log": []}) == {"log": ["a", "b"]}
    assert "eom" not in json.dumps([app.get_input_jsonschema(), app.get_output_jsonschema()])


@pytest.mark.parametrize("schema", [DataLog, ModelLog])
def test_predicates_and_workers_get_the_users_type_with_its_defaults(schema):
    role = Role("a", when=lambda state: isinstance(state, schema) and state.tone == "plain", final=True)
    app = wire([role], {"a": lambda state: {"log": [type(state), state.tone]}}, schema)[1].compile()
    assert app.invoke({"log": []})["log"] == [schema, "plain"]


def test_separate_input_output_and_private_schemas():
    Question, Answer = TypedDict("Question", {"task": str}), TypedDict("Answer", {"answer": str})

    class Private(BaseModel):
        draft: str

    def finish(state: Private):
        return {"answer": state.draft.upper()}

    workers = {"a": lambda state: {"log": ["a"], "draft": state["task"]}, "b": finish}
    graph = StateGraph(Log, input_schema=Question, output_schema=Answer)
    assert wire(relay("a", "b"), workers, graph)[1].compile().invoke({"task": "hi"}) == {"answer": "HI"}


def test_predicates_read_managed_values():
    class Counted(Log):
        remaining: RemainingSteps

    app = wire([Role("a", when=lambda state: state["remaining"] > 4)], state=Counted)[1].compile()
    assert app.invoke({"log": []}, {"recursion_limit": 10})["log"] == ["a", "a"]


def test_nodes_may_be_added_first_unwrapped_and_compiled_twice():
    graph, router = StateGraph(Log), EconomyRouter(relay("a", "b"))
    for name in "ab":
        graph.add_node(name, router.wrap("a", logs("a")) if name == "a" else logs(name)).add_edge(name, "router")
    graph.add_edge(START, router.add_to(graph))
    assert graph.compile().invoke({"log": []}) == graph.compile().invoke({"log": []}) == {"log": ["a", "b"]}


def test_every_way_of_running_agrees():
    app, done = wire(relay("a", "b"))[1].compile(), {"log": ["a", "b"]}

    async def run_async():
        streamed = [values["log"] async for values in app.astream({"log": []}, stream_mode="values")]
        return await app.ainvoke({"log": []}), await app.abatch([{"log": []}] * 2), streamed[-1]

    assert app.batch([{"log": []}] * 3) == [done] * 3
    assert asyncio.run(run_async()) == (done, [done] * 2, done["log"])


def test_no_message_is_added_and_no_wake_up_token_is_streamed():
    roles = [Role("a", when="First."), Role("b", when="Then.", final=True)]
    speaker = FakeChat("Hello")
    workers = dict.fromkeys("ab", lambda state: {"messages": [speaker.invoke(state["messages"])]})
    app = wire(roles, workers, MessagesState, model=FakeChat(in_line))[1].compile()
    assert [message.text for message in app.invoke({"messages": "Hi"})["messages"]] == ["Hi", "Hello", "Hello"]
    assert [chunk.text for chunk, _ in app.stream({"messages": "Hi"}, stream_mode="messages")] == ["Hello"] * 2


def test_auctions_and_the_record_are_custom_events():
    auctions, record = served(wire(relay("a", "b"))[1].compile(), {"log": []})
    assert [(a["type"], a["step"], a["winner"], a["paid_to"]) for a in auctions] == [
        ("auction", 0, "a#0", "house"),
        ("auction", 1, "b#0", "a#0"),
    ]
    assert auctions[1]["bids"] == {"b#0": 0.1}
    assert json.loads(json.dumps(record)) == record
    assert (record["type"], record["end"], record["id"]) == ("episode", "final role", auctions[0]["episode"])


def test_the_drawing_shows_the_routers_edges():
    edges = {(edge.source, edge.target) for edge in wire(relay("a", "b"))[1].compile().get_graph().edges}
    assert edges >= {("router", "a"), ("router", "b"), ("router", END), ("a", "router"), ("router_entry", "router")}


@pytest.mark.parametrize(
    ("roles", "options", "log", "end"),
    [
        (relay("a", "b"), {}, "ab", "final role"),
        (relay("a", "b", final=False), {}, "ab", "nobody eligible"),
        ([Role("a")], {"max_steps": 3}, "aaa", "step cap"),
        ([Role("a"), Role("z", when=lambda state: False, final=True)], {"max_steps": 3}, "aaz", "final role"),
        (
            [*relay("a", final=False), Role("z", when=lambda state: False, final=True)],
            {"fallback": "z"},
            "az",
            "final role",
        ),
        (Policy.from_roles([Role("a")], Rules(same_role_twice=False)), {"fallback": "a"}, "a", "nobody eligible"),
        ([Role("a", final=True), Role("b", final=True, bid=0.2)], {}, "b", "final role"),
    ],
)
def test_an_episode_ends_for_a_stated_reason(roles, options, log, end):
    _, record = served(wire(roles, **options)[1].compile(), {"log": []})
    assert ("".join(step["role"] for step in record["steps"]), record["end"]) == (log, end)


@pytest.mark.parametrize("edges", [[], [("a", END)], [("a", "after"), ("after", END)]])
def test_a_final_role_closes_its_episode_wherever_its_edges_lead(edges):
    graph, router = StateGraph(Log), EconomyRouter([Role("a", final=True)])
    graph.add_edge(START, router.add_to(graph)).add_node("a", logs("a")).add_node("after", logs("after"))
    for edge in edges:
        graph.add_edge(*edge)
    app = graph.compile()
    assert served(app, {"log": []})[1]["end"] == "final role"
    assert app.invoke({"log": []})["log"] == (["a", "after"] if len(edges) == 2 else ["a"])


def test_a_role_that_leads_only_to_the_end_is_final():
    graph, router = StateGraph(Log), EconomyRouter([Role("a")])
    graph.add_edge(START, router.add_to(graph)).add_node("a", logs("a")).add_edge("a", END)
    assert served(graph.compile(), {"log": []})[1]["end"] == "final role"


def test_a_worker_may_leave_by_command():
    graph, router = StateGraph(Log), EconomyRouter([Role("a")])
    graph.add_edge(START, router.add_to(graph)).add_node("a", lambda state: Command(goto=END, update={"log": ["a"]}))
    app = graph.compile(checkpointer=InMemorySaver())
    assert app.invoke({"log": []}, THREAD) == {"log": ["a"]}
    record = router.episode(app.get_state(THREAD))
    assert (record["end"], record["steps"][-1]["output"]) == ("left the router", "a")


@pytest.mark.parametrize("edit", [False, True])
def test_an_interrupt_resumes_without_a_new_auction(edit):
    router, graph = wire(relay("a", "b"), {"b": asks})
    app = graph.compile(checkpointer=InMemorySaver())
    assert "__interrupt__" in app.invoke({"log": []}, THREAD)
    assert router.episode(app.get_state(THREAD))["end"] is None
    if edit:
        app.update_state(THREAD, {"log": ["edit"]})
    assert app.invoke(Command(resume="yes"), THREAD)["log"] == ["a", *["edit"] * edit, "yes"]
    assert [step["role"] for step in router.episode(app.get_state(THREAD))["steps"]] == ["a", "b"]


@pytest.mark.parametrize("pause", [{"interrupt_before": ["b"]}, {"interrupt_after": ["a"]}])
def test_a_breakpoint_resumes_after_an_edit(pause):
    app = wire(relay("a", "b"))[1].compile(checkpointer=InMemorySaver(), **pause)
    app.invoke({"log": []}, THREAD)
    app.update_state(THREAD, {"task": "edited"})
    assert app.invoke(None, THREAD) == {"task": "edited", "log": ["a", "b"]}


@pytest.mark.parametrize("first", ["finish", "abandon"])
def test_each_turn_is_a_new_episode(first):
    worker = lambda state: asks(state) if state["task"] == "abandon" else {"log": ["a"]}  # noqa: E731
    router, graph = wire([Role("a", final=True)], {"a": worker})
    app, records = graph.compile(checkpointer=InMemorySaver()), []
    for task in (first, "again"):
        app.invoke({"task": task}, THREAD)
        records.append(router.episode(app.get_state(THREAD)))
    assert records[0]["id"] != records[1]["id"]
    assert (len(records[1]["steps"]), records[1]["balances"]) == (1, {"a#0": -0.1})


def test_routers_nest():
    inner = wire(
        [Role("x", final=True)], state=TypedDict("Inner", {"task": str}), workers={"x": lambda s: {"task": "x"}}
    )
    app = wire(relay("a", "b"), {"a": RunsThen(inner[1].compile())})[1].compile()
    events = [event for _, event in app.stream({"log": [], "task": ""}, stream_mode="custom", subgraphs=True)]
    paths = [[step["role"] for step in event["steps"]] for event in events if event["type"] == "episode"]
    assert paths == [["x"], ["a", "b"]]


class RunsThen:
    def __init__(self, app):
        self.app = app

    def __call__(self, state):
        return {"log": [self.app.invoke(state)["task"]]}


def test_a_default_cache_policy_leaves_the_router_alone():
    calls = []
    graph = StateGraph(Log).set_node_defaults(cache_policy=CachePolicy())
    app = wire(relay("a"), {"a": lambda state: calls.append(1)}, graph)[1].compile(cache=InMemoryCache())
    first, second = (served(app, {"log": []})[1] for _ in range(2))
    assert first["id"] != second["id"]
    assert len(calls) == 1


def test_a_role_without_a_node_names_the_valid_ones():
    graph = StateGraph(Log).add_node("writer", logs("writer"))
    graph.add_edge(START, EconomyRouter([Role("wirter")]).add_to(graph))
    with pytest.raises(ValueError, match=r"'wirter'.*\['writer'\]"):
        graph.compile()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: EconomyRouter([Role("a")], fallback="b"), r"no role 'b'.*\['a'\]"),
        (lambda: EconomyRouter([Role("a")]).wrap("b", print), r"no role 'b'.*\['a'\]"),
        (lambda: EconomyRouter([Role("a")], max_steps=0), "max_steps"),
        (lambda: EconomyRouter([Role("router")]), "another `name=`"),
        (lambda: EconomyRouter([Role("a", when="Text.")]), "pass `model=` or `embeddings=`"),
        (lambda: EconomyRouter([Role("a")], model="gpt"), "chat model"),
        (lambda: EconomyRouter([]), "one or more"),
        (lambda: EconomyRouter([Role("a")]).add_to(wire([Role("b")])[1]), "one router"),
        (lambda: EconomyRouter([Role("a")]).add_to(StateGraph(Annotated[list, operator.add])), "state with fields"),
        (lambda: EconomyRouter([Role("a")]).episode({}), "no episode"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


def test_skipping_the_entry_node_is_explained():
    graph = StateGraph(Log).add_node("a", logs("a"))
    EconomyRouter([Role("a")]).add_to(graph)
    with pytest.raises(ValueError, match="No episode is open"):
        graph.add_edge(START, "router").compile().invoke({"log": []})


def test_a_supervisors_leftover_conditional_edge_is_refused():
    graph = StateGraph(MessagesState)
    graph.add_edge(START, EconomyRouter([Role("writer", final=True)], name="supervisor").add_to(graph))
    graph.add_node("writer", lambda state: {})
    graph.add_conditional_edges("supervisor", lambda state: state["next"])
    with pytest.raises(ValueError, match="remove your `add_conditional_edges`"):
        graph.compile()
