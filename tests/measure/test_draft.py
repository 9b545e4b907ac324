import pytest

from crux_contracts.setup.draft import pin


@pytest.mark.parametrize(
    ("line", "pinned"),
    [
        ("version: 1.0.0-dev (build 1, commit f5e6915)", "f5e6915"),
        ("version: 9222 (3c585b3)", "3c585b3"),
        ("tern 0.11.1.dev20261201+g1a2b3c4d", "1a2b3c4d"),
        ("tern 0.0.0 (commit f5e6915)", "f5e6915"),
        ("tern 0.11.1.dev20261201", "0.11.1.dev20261201"),
        ("version: 1.0.0 (build 1, commit f5e6915)", "1.0.0"),
        ("tern nightly", "tern nightly"),
    ],
)
def test_a_pin_tells_one_build_from_the_next(line, pinned):
    assert pin(line, "tern") == pinned
