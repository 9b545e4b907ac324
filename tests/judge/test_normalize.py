import pytest

from crux_contracts.judge.normalize import normalized_digest


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("[ Prompt: 99.8 t/s | Generation: 24.5 t/s ]", "[ Prompt: 102 t/s | Generation: 9.1 t/s ]"),
        ("[6.2s, ~1 tok/s]", "[980ms, ~12 tok/s]"),
        ("total duration:    1m2.5s", "total duration:  812.3µs"),
        ('{"tok_per_sec": 4.1, "inference_time_ms": 93}', '{"tok_per_sec": 12, "inference_time_ms": 1.5e3}'),
        ('{"id":"chatcmpl-a1","created":1}', '{"id":"chatcmpl-Zz","created":2}'),
        ("2026-09-21T17:41:02Z up on port 20233 (pid 15)", "2026-09-22T01:00:59Z up on port 4 (pid 1551913)"),
        ("10%\r55%\r100%\ndone\r\n", "\x1b[1m70%\r100%\ndone\n"),
    ],
)
def test_what_varies_between_runs_is_masked(first, second):
    assert normalized_digest(first) == normalized_digest(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The answer is 4", "The answer is 5"),
        ('{"tokens_generated": 8}', '{"tokens_generated": 9}'),
        ("272 tensors, 145 MB", "273 tensors, 145 MB"),
        ("Paris", "Paris\ntook 3.1s"),
    ],
)
def test_a_real_difference_stays(first, second):
    assert normalized_digest(first) != normalized_digest(second)


def test_a_runs_own_paths_are_named():
    assert normalized_digest("wrote /a/1/x", {"/a/1": "{scratch}"}) == normalized_digest(
        "wrote /b/x", {"/b": "{scratch}"}
    )
