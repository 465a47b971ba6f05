"""The plumbing of `benchmarks.prompts`, on a stand-in model."""

import os
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage

from benchmarks.prompts import methods
from benchmarks.prompts.calls import Calls
from benchmarks.prompts.tasks import TASKS, TEST_ROWS, Row
from tests.fakes import FakeChat


@pytest.fixture(params=TASKS)
def task(request):
    if not (folder := os.environ.get("EOM_TEST_DATA")):
        pytest.skip("EOM_TEST_DATA is not set")
    return TASKS[request.param](Path(folder))


def test_training_keeps_to_its_calls_and_never_meets_a_test_row(task):
    reply = AIMessage("1 + 1", tool_calls=[{"name": "SearchHotel", "args": {}, "id": "1"}])
    worker, writer = FakeChat(lambda _: reply), FakeChat("<prompt>Try harder.</prompt>")
    answer = methods.ours(methods.Setting(task, worker, writer, None, calls=20, seed=0, concurrency=1))
    assert 0 < len(worker.requests) + len(writer.requests) <= 20
    assert answer(task.test[0].request) in ("1 + 1", "SearchHotel")
    unseen = {row.request for row in task.test} - {row.request for row in (*task.train, *task.dev)}
    assert len(unseen) == TEST_ROWS
    assert task.mark(Row("", "2"), "2").value > task.mark(Row("", "2"), "3").value


def test_labels_reach_the_worker_for_no_call(task):
    worker = FakeChat("none")
    answer = methods.labels(methods.Setting(task, worker, worker, None, calls=0, seed=0, concurrency=1))
    assert not worker.requests
    answer((row := task.train[0]).request)
    assert [message.text for message in worker.requests[-1][1:-1] if message.type == "human"][-1] == row.request


def test_a_kept_call_is_counted_and_not_made_again(tmp_path):
    class Model(FakeChat):
        def _get_llm_string(self, **options):
            return "model"

    model = Model("Yes.")
    for _ in range(2):
        calls = Calls(tmp_path / "calls.sqlite")
        model.cache, model.callbacks = calls, [calls]
        assert (model.invoke("Well?").text, calls.count, len(model.requests)) == ("Yes.", 1, 1)
