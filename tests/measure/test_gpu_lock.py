"""No GPU is needed: the engines are doubles that report one, and the queue and driver are shell scripts."""

import json
import os

import pytest

from crux_contracts.measure import gpu_lock
from crux_contracts.system.locks import file_lock
from tests.support.measuring import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    lab = Lab(tmp_path, monkeypatch, cli)
    lab.config["hosts"]["lab"] = {"backend": "cuda"}
    lab.save()
    return lab


def script(lab, name, body):
    (lab.folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (lab.folder / name).chmod(0o755)
    return str(lab.folder / name)


def with_queue(lab, body):
    lab.config["hosts"]["lab"]["queue"] = [script(lab, "queue", f"shift\n{body}"), "--"]
    lab.save()


def test_each_engine_works_and_unloads_within_one_turn_of_the_queue(lab):
    with_queue(
        lab, 'echo queue enters >> "$DOUBLE_LAB/calls"; "$@"; echo queue leaves >> "$DOUBLE_LAB/calls"'
    )
    assert lab.measure("--cell", "*a.gguf*capital").code == 0
    assert lab.calls() == ["ours version", "theirs version"] + [
        step
        for name in ("theirs", "ours")
        for step in ("queue enters", f"{name} run a.gguf France", f"{name} release", "queue leaves")
    ]


def test_a_queue_that_exits_75_refuses_the_cell_and_a_later_run_fills_it(lab):
    with_queue(lab, "echo the queue is full >&2; exit 75")
    result = lab.measure()
    assert (result.rules, lab.calls("ours run")) == ({"measurement-incomplete"}, [])
    assert "status 75: the queue is full" in lab.receipts()[0]["observations"]["ours"]["refused"]
    with_queue(lab, 'exec "$@"')
    assert (lab.measure().code, lab.run("gate").code) == (0, 0)


def test_without_a_queue_gpu_work_alone_waits_at_the_lock_file(lab, monkeypatch):
    monkeypatch.setattr(gpu_lock, "WAIT_S", 0)
    lab.config["hosts"]["plain"] = {"backend": "cpu"}
    lab.save()
    with file_lock(lab.folder / "gpu.lock", 0):
        assert "gpu.lock was still held" in lab.measure("--host", "lab").errors[0]["message"]
        assert lab.measure("--host", "plain").code == 0
    assert lab.measure("--host", "lab").code == 0


def test_the_inventory_names_the_gpu_that_is_in_sight(lab, monkeypatch):
    script(lab, "nvidia-smi", "echo 'Small, 8192, 0, GPU-aa'; echo 'Big, Fast, 24564, 1, GPU-bb'")
    monkeypatch.setenv("PATH", f"{lab.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    lab.measure()
    hardware = json.loads((lab.root / "evidence/hosts/lab.json").read_text())["hardware"]
    assert (hardware["gpu"], hardware["gpu_memory_bytes"]) == ("Big, Fast", 24564 << 20)
