import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of real public data, which is not part of the repository."""
    if "EOM_TEST_DATA" not in os.environ:
        pytest.skip("EOM_TEST_DATA is not set")
    return Path(os.environ["EOM_TEST_DATA"])
