import pytest

from tests.support.judging import CPU, GPU, judged, seen

DIGEST = "a" * 64


@pytest.mark.parametrize(
    ("owed", "observation", "verdict"),
    [
        (0, seen(), "GREEN"),
        (0, seen(status=2), "RED"),
        (0, seen(status=None), "UNJUDGED"),
        (0, seen(refused="absent"), "UNJUDGED"),
        (0, seen(exceeded="time"), "UNJUDGED"),
        (0, None, "UNJUDGED"),
        (13, seen(status=13), "GREEN"),
        (13, seen(status=1), "RED"),
        (None, seen(status=2), "GREEN"),
        (None, seen(status=0), "RED"),
        (None, seen(status=-11), "RED"),
        (None, seen(status=139), "RED"),
        (None, seen(status=127), "RED"),
        (None, seen(status=None), "UNJUDGED"),
    ],
)
def test_an_exit_status(owed, observation, verdict):
    assert judged(observation, owes="exit", status=owed).verdict == verdict


@pytest.mark.parametrize(
    ("status", "stderr", "verdict"),
    [
        (1, "CUDA_ERROR_OUT_OF_MEMORY", "GREEN"),
        (8, "error: insufficient GPU memory: needs 31 GiB, 24 GiB free", "GREEN"),
        (1, "model requires more system memory (9 GiB) than is available", "GREEN"),
        (1, "the context does not fit in VRAM", "GREEN"),
        (1, "memory mapped 3 GiB\nerror: unknown flag in this room", "RED"),
        (0, "out of memory", "RED"),
        (-9, "out of memory", "RED"),
    ],
)
def test_a_refusal_for_want_of_memory(status, stderr, verdict):
    assert judged(seen(status=status, stderr=stderr), owes="memory-refusal").verdict == verdict


@pytest.mark.parametrize(
    ("observation", "lane", "verdict"),
    [
        (seen(output_sha256=DIGEST), None, "GREEN"),
        (seen(output_sha256=DIGEST, device=GPU), "gpu", "GREEN"),
        (seen(output_sha256=DIGEST, device=CPU), "gpu", "RED"),
        (seen(output_sha256=DIGEST), "gpu", "UNJUDGED"),
        (seen(output_sha256=DIGEST, status=1), None, "RED"),
        (seen("!!!!!!!!", output_sha256=DIGEST), None, "RED"),
        (seen(), None, "UNJUDGED"),
    ],
)
def test_output(observation, lane, verdict):
    assert judged(observation, owes="output", lane=lane).verdict == verdict
