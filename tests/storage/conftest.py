import multiprocessing
import uuid

import pytest

from tests.servers.postgres import postgres_server, programs
from tests.storage.needs import need


@pytest.fixture(scope="session")
def postgres():
    need(programs(), "PostgreSQL (with psycopg)")
    with postgres_server() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def new_location(request, tmp_path):
    if request.param == "sqlite":
        return lambda: str(tmp_path / f"run {uuid.uuid4().hex} #?%é")
    url = request.getfixturevalue("postgres")
    return lambda: f"{url}?run={uuid.uuid4().hex}"


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture(scope="session")
def forks():
    """Processes that start with everything imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.storage.processes", "psycopg"])
    return context
