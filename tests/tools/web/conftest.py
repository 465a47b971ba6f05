import pytest

from eom_tools.web import Documents, Sec
from tests.servers.web import SecServer, Site


@pytest.fixture
def finance(public_data):
    return public_data / "finance"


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
