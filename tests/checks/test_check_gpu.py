"""What `check` and `--save` make of a GPU. The driver and the servers are test doubles."""

import os

import pytest

from crux_contracts.checks.memory import Memory
from crux_contracts.model.check import Attempt
from crux_contracts.model.observation import MemoryUse, Observation
from crux_contracts.model.request import Request
from tests.support.comparing import FAST
from tests.support.judging import GPU, judged, seen

MIB = 1 << 20
DRIVER_DOUBLE = """#!/bin/sh
case "$*" in
*compute-apps*) printf '{listed}' ;;
*memory.free*) echo "{free} MiB" ;;
*) echo "L4, 23034, 0, GPU-1" ;;
esac
"""


@pytest.fixture
def driver(pair, monkeypatch):
    """As in a container: a GPU in use is held by a process id that is none of ours."""
    monkeypatch.setenv("PATH", f"{pair.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for build in ("new", "old"):
        pair.build(build, **FAST, name=build)

    def install(is_in_use):
        listed, free = ("4194303, 21000 MiB\\n", 2000) if is_in_use else ("", 23000)
        (pair.folder / "nvidia-smi").write_text(DRIVER_DOUBLE.format(listed=listed, free=free))
        (pair.folder / "nvidia-smi").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("is_in_use", "flags", "code"),
    [(False, [], 0), (True, [], 2), (True, ["--unproven-gpu", "a container"], 0)],
)
def test_memory_is_not_green_while_the_gpus_figure_is_missing(pair, cli, driver, is_in_use, flags, code):
    driver(is_in_use)
    result = cli("check", pair.target("new"), "--only", "memory", *flags)
    assert (result.code, "not read: a container" in result.stdout) == (code, bool(flags))


def test_two_servers_do_not_share_a_gpu_whose_use_is_unseen(pair, cli, driver):
    driver(is_in_use=True)
    pair.build("new", first_s=0.1)
    cli("check", pair.target("new"), "--against", pair.target("old"), "--only", "speed", "--fail-fast")
    events = [one["event"] for one in pair.log() if one["event"] != "request"]
    assert (len(events) > 12, events) == (True, ["start", "stop"] * (len(events) // 2))


@pytest.mark.parametrize(("is_in_use", "backend"), [(True, "cuda"), (False, "cpu")])
def test_save_keeps_the_backend_that_was_checked(pair, cli, driver, tmp_path, is_in_use, backend):
    driver(is_in_use)
    cli("check", pair.target("new"), "--only", "memory", "--save", tmp_path / "saved")
    assert f"backend: {backend}" in (tmp_path / "saved/crux.yaml").read_text()


@pytest.mark.parametrize(("held", "passes"), [(240, False), (1200, True)])
def test_a_context_on_the_gpu_is_not_the_model_on_the_gpu(held, passes):
    reply = seen("Paris.", device=GPU.but(known_by="driver", held_bytes=held * MIB, model_bytes=900 * MIB))
    assert (judged(reply, comparators={}, corroboration="oracle", lane="gpu").verdict == "GREEN") is passes


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome"),
    [(None, None, (False, False)), (500, 1000, (True, False)), (990, 1000, (True, True))],
)
def test_servers_that_both_fill_the_gpu_are_compared_by_their_cache(ours, theirs, outcome):
    new, old = (
        Observation(memory=MemoryUse(peak=MIB, gpu_peak=MIB, fills_gpu=True, cache_tokens=tokens))
        for tokens in (ours, theirs)
    )
    found = Memory().judge(Attempt(Request(action="serve", lane="gpu"), "new", new, {"old": old}))
    assert (found.measured, found.correct) == outcome


@pytest.mark.parametrize("held", [None, 240 * MIB])
def test_a_build_that_left_the_gpu_has_not_saved_memory(held):
    new, old = (Observation(memory=MemoryUse(peak=MIB, gpu_peak=one)) for one in (held, 1200 * MIB))
    assert not Memory().judge(Attempt(Request(action="serve", lane="cpu"), "new", new, {"old": old})).measured
