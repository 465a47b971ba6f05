import pytest
from langsmith import tracing_context

from tests.langsmith.desk import PROJECT
from tests.servers.langsmith import LangSmithServer


@pytest.fixture
def server():
    with LangSmithServer() as server:
        yield server


@pytest.fixture
def client(server):
    """A real client, to which everything in the test is traced."""
    client = server.client()
    with tracing_context(enabled=True, client=client, project_name=PROJECT):
        yield client
    client.flush()
