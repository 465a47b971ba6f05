import os

import pytest


def need(present, what):
    """Skip without `what`, except in CI, where its absence is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
