import pytest

from tests.support.aprender import SyntheticRelease


@pytest.fixture
def release(shared):
    return SyntheticRelease(shared)
