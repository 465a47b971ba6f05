import os
from pathlib import Path

import pytest

from eom_tools.web import Documents, Sec
from tests.servers.web import SecServer, Site


@pytest.fixture
def finance():
    if "EOM_TEST_DATA" not in os.environ:
        pytest.skip("EOM_TEST_DATA is not set")
    return Path(os.environ["EOM_TEST_DATA"], "finance")


@pytest.fixture
def edgar(finance):
    with SecServer(finance / "api_responses") as server:
        yield server


@pytest.fixture
def sec(edgar):
    return Sec("Ada Byron ada@example.com", **edgar.urls)


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture
def documents():
    return Documents()
