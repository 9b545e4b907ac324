import os

import pytest


def need(present, what, reason):
    """Skips a test whose `what` is absent, or fails it where CRUX_TEST_REQUIRE names that, as CI does."""
    if present:
        return
    if what in os.environ.get("CRUX_TEST_REQUIRE", "").split(","):
        pytest.fail(f"{what} is required here: {reason}")
    pytest.skip(reason)
