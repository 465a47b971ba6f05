import asyncio
from uuid import uuid4

import pytest
from langchain_core.runnables import RunnableLambda
from langsmith import tracing_context
from langsmith.utils import LangSmithNotFoundError

from tests.servers.langsmith import LangSmithServer


@pytest.fixture
def server():
    with LangSmithServer(page_size=2) as server:
        yield server


def trace(client, count):
    chain = RunnableLambda(lambda x: x + 1) | RunnableLambda(lambda x: x * 2)
    ids = [uuid4() for _ in range(count)]
    with tracing_context(enabled=True, client=client, project_name="demo"):
        for number, run_id in enumerate(ids):
            chain.invoke(number, {"run_id": run_id})
    client.flush()
    return ids


def test_runs_are_merged_by_id(server):
    [root] = trace(server.client(), 1)
    assert len(server.runs) == 3
    assert server.runs[str(root)]["inputs"] == {"input": 0}
    assert server.runs[str(root)]["outputs"] == {"output": 2}


@pytest.mark.filterwarnings("ignore:list_runs")
def test_both_run_queries_page(server):
    client = server.client()
    newest_first = trace(client, 5)[::-1]
    project = str(client.read_project(project_name="demo").id)

    async def query():
        runs = client.runs.query(project_ids=[project], is_root=True, selects=["OUTPUTS"])
        return [(run.outputs["output"], run.inputs) async for run in runs]

    assert [run.id for run in client.list_runs(project_name="demo", is_root=True)] == newest_first
    assert asyncio.run(query()) == [(output, None) for output in (10, 8, 6, 4, 2)]


def test_feedback_arrives_by_either_route_and_pages(server):
    client = server.client()
    first, second = trace(client, 2)
    project = server.add_project("demo")
    client.create_feedback(first, "reward", score=0.5, session_id=project)
    for _ in range(120):
        client.create_feedback(second, "reward", score=1, trace_id=second, session_id=project)
    client.flush()
    assert [item.score for item in client.list_feedback(run_ids=[first])] == [0.5]
    assert len(list(client.list_feedback(feedback_key=["reward"]))) == 121


def test_datasets_page(server):
    server.add_dataset("sums", [{"inputs": {"n": n}, "outputs": {"twice": 2 * n}} for n in range(230)])
    client = server.client()
    assert [example.inputs["n"] for example in client.list_examples(dataset_name="sums")] == list(range(230))
    with pytest.raises(LangSmithNotFoundError):
        client.read_dataset(dataset_name="absent")
