import pytest

from tests.support.upstream import SyntheticRelease


@pytest.fixture
def release(shared):
    return SyntheticRelease(shared)
