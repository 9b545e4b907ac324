"""What counts as refusing a GPU, and what as a server that stalled."""

import pytest

from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.observation import Observation
from tests.support.judging import owing


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("0 CUDA devices found", "GREEN"),
        ("GPU backend unsupported in this build", "GREEN"),
        ("couldn't find a GPU", "GREEN"),
        ("CUDA is required but this build lacks it", "GREEN"),
        ("no CUDA device found, falling back to CPU\nerror: bad model", "RED"),
        ("error: cannot open /data/gpu-models/a.gguf", "RED"),
        ("tokenizer unknown, falling back to longest match\nerror: no GPU backend", "GREEN"),
        ("error: cannot load the model\n  caused by: no CUDA device", "GREEN"),
        ("server: no GPU backend, using embedded inference\n⚠ Empty response", "RED"),
        ("error: cannot open gpu.gguf", "RED"),
    ],
)
def test_a_forced_gpu_must_be_refused_for_want_of_one(said, verdict):
    criteria = owing(check="forced-gpu", subject="tool", comparators={})
    assert judge_cell(criteria, {"tool": Observation(status=1, stderr=said)}).verdict == verdict
