import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from langsmith import tracing_context, uuid7
from langsmith.evaluation import EvaluationResult, RunEvaluator, run_evaluator

from langgraph_eom import Budget, Reward, aevaluate, evaluate, pull_feedback
from langgraph_eom.langsmith import connection, feedback
from langgraph_eom.langsmith.datasets import plain_examples
from langgraph_eom.langsmith.evaluators import as_reward
from tests.langsmith import desk
from tests.langsmith.desk import PROJECT, delivered
from tests.servers.base import LoopbackServer, Response


def by_run(run, example):
    return {"key": "same", "score": run.outputs["answer"] == example.outputs["answer"], "comment": "why"}


def by_parts(inputs, outputs, reference_outputs):
    return EvaluationResult(key="same", score=outputs["answer"] == reference_outputs["answer"], comment="why")


async def awaited(outputs, reference_outputs):
    return {"score": outputs["answer"] == reference_outputs["answer"], "comment": "why"}


def all_optional(*, inputs=None, outputs=None, reference_outputs=None, **others):
    return {"results": [by_parts(inputs, outputs, reference_outputs)]}


class Plain(RunEvaluator):
    def evaluate_run(self, run, example=None, evaluator_run_id=None):
        return EvaluationResult(**by_run(run, example))


class OnlyAsync(RunEvaluator):
    async def aevaluate_run(self, run, example=None, evaluator_run_id=None):
        return by_run(run, example)


EVALUATORS = [
    *(by_run, by_parts, awaited, all_optional, Plain(), OnlyAsync(), run_evaluator(by_parts), run_evaluator(awaited)),
    lambda root_run, example: [by_run(root_run, example), {"key": "tone", "value": "calm"}],
    partial(lambda outputs, example, why: Reward(outputs["answer"] == example.outputs["answer"], why), why="why"),
    lambda example, output: Reward(desk.matches(example, output), "why"),
    lambda example, outputs: Reward(desk.matches(example, outputs), "why"),
]


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_evaluators_serve_as_rewards(evaluator):
    examples = [{"inputs": {"question": "?"}, "outputs": {"answer": answer}} for answer in ("polite", "rude")]
    app = desk.build(desk.ROLES).compile()
    for result in (evaluate(app, examples, evaluator), asyncio.run(aevaluate(app, examples, evaluator))):
        assert [(score.value, score.feedback) for score in result.details] == [(0, "why"), (1, "why")]


@pytest.mark.parametrize("score", [True, 3, 0.5])
def test_an_evaluator_may_return_a_bare_score(score):
    assert as_reward(lambda outputs: score)(desk.EXAMPLES[0], {}) == Reward(score)


@pytest.mark.parametrize("result", ["good", None, {"value": "good"}, [{"score": 1}, {"score": 0}]])
def test_an_evaluator_without_exactly_one_score_is_refused(result):
    with pytest.raises(ValueError, match=r"exactly one `score`|finite number"):
        as_reward(lambda outputs: result)(desk.EXAMPLES[0], {})


def test_a_dataset_reads_the_same_by_name_object_or_examples_in_any_order(server, client):
    server.add_dataset("sums", [{"inputs": {"n": n}, "outputs": {"twice": 2 * n}} for n in range(130)])
    named = plain_examples("sums")
    server.examples.reverse()
    assert named == plain_examples(client.read_dataset(dataset_name="sums"))
    assert named == plain_examples(client.list_examples(dataset_name="sums"))
    assert sorted((e["inputs"]["n"], e["outputs"]["twice"]) for e in named) == [(n, 2 * n) for n in range(130)]


def test_training_on_a_dataset_with_an_evaluator(server):
    server.add_dataset("manners", desk.EXAMPLES)
    economy = desk.economy()
    with tracing_context(enabled=False, client=server.client()):
        app = desk.build(economy).compile()
        result = economy.train(app, "manners", by_parts, valset="manners", budget=Budget(episodes=60), concurrency=1)
    assert (result.before, result.after) == (0, 1)


def test_what_is_missing_is_named(client):
    with pytest.raises(ValueError, match="no dataset 'absent'"):
        plain_examples("absent")
    with pytest.raises(ValueError, match="no project 'absent'"):
        list(pull_feedback("absent", key="thumbs"))


def test_a_name_without_a_key_is_refused(monkeypatch):
    for name in connection.SETTINGS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(connection, "get_client", None)
    with pytest.raises(ValueError, match=r"'tasks\.csv' as the name of a LangSmith dataset needs LANGSMITH_API_KEY"):
        plain_examples("tasks.csv")


def test_a_refused_key_is_one_line():
    with LoopbackServer(lambda request: Response.of({}, 401)) as refusing:
        client = connection.Client(api_url=refusing.origin, api_key="loopback-key", auto_batch_tracing=False)
        with pytest.raises(OSError, match=r"could not be read \(LangSmithAuthError\)\.$"):
            list(pull_feedback(PROJECT, key="thumbs", client=client))


def rate(server, client, run_id, score, key="thumbs", comment=None):
    client.create_feedback(run_id, key, score=score, comment=comment, session_id=server.add_project(PROJECT))


def serve(app, value):
    app.invoke(value, {"run_id": (run_id := uuid7()), "configurable": {"thread_id": "1"}})
    return run_id


def test_feedback_is_pulled_page_by_page_and_learned_once(server, client, monkeypatch):
    monkeypatch.setattr(feedback, "PAGE_SIZE", 2)
    app = desk.build(desk.ROLES).compile()
    runs = [serve(app, {"question": f"q{n}"}) for n in range(7)]
    for score, run_id in enumerate(runs[:5]):
        rate(server, client, run_id, score)
    rate(server, client, runs[0], 1, comment="Better than it looks.")
    rate(server, client, runs[5], 1, key="other")
    rate(server, client, runs[6], None, comment="No score.")
    delivered(server, client, "episode")[1]["start_time"] = (datetime.now(UTC) - timedelta(days=9)).isoformat()

    pulled = list(pull_feedback(PROJECT, key="thumbs"))
    expected = [Reward(0.5, "Better than it looks."), *map(Reward, range(1, 5))]
    assert {record["run_id"]: reward for record, reward in pulled} == dict(zip(map(str, runs), expected, strict=False))
    assert len(list(pull_feedback(PROJECT, key="thumbs", since=datetime.now() - timedelta(days=1)))) == 4
    economy = desk.economy()
    assert [economy.learn_many(pull_feedback(PROJECT, key="thumbs")) for _ in range(2)] == [5, 0]


@pytest.mark.parametrize("rated", [0, 1], ids=["first trace", "last trace"])
def test_a_paused_episode_takes_feedback_on_either_trace_even_in_an_event_loop(server, client, rated):
    app = desk.build(desk.ROLES).compile(checkpointer=InMemorySaver())
    runs = [serve(app, {"question": "pause"}), serve(app, Command(resume="yes"))]
    rate(server, client, runs[rated], 1)
    client.flush()

    async def pull():
        return list(pull_feedback(PROJECT, key="thumbs"))

    [(record, reward)] = asyncio.run(pull())
    assert ([step["role"] for step in record["steps"]], reward) == (["research", "writer"], Reward(1))


def test_rewards_sent_by_training_are_not_pulled_back(server, client):
    evaluate(desk.build(desk.ROLES).compile(), desk.EXAMPLES, desk.matches)
    assert len(delivered(server, client, "episode")) == len(server.feedback) == 4
    assert list(pull_feedback(PROJECT, key="reward")) == []
