"""A real scheduler and real worker processes, all on loopback."""

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from crux_contracts.errors import CannotJudge
from crux_contracts.measure.fleet import is_encrypted
from crux_contracts.measure.machine import Task
from crux_contracts.measure.order import rounds_of
from crux_contracts.measure.placing import Placing
from crux_contracts.model.request import Request
from tests.support.measuring import REPOSITORY, Lab, prompt, stored_receipts, tiny_gguf
from tests.support.meeting import Meeting
from tests.support.needs import need

QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.mark.parametrize(
    ("address", "encrypted"),
    [
        ("127.0.0.1:8786", False),
        ("tcp://localhost:1", False),
        ("tcp://[::1]:1", False),
        ("tls://a.test:1", True),
    ],
)
def test_addresses_that_may_be_used(address, encrypted):
    assert is_encrypted(address) is encrypted


@pytest.mark.parametrize(
    "address",
    ["a.test:1", "tcp://192.0.2.1:1", "tcp://127.0.0.1.a.test:1", "ws://127.0.0.1:1", "127.0.0.1", "[:1"],
)
def test_any_other_address_is_refused_from_its_text_alone(address):
    with pytest.raises(CannotJudge):
        is_encrypted(address)


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class Cluster:
    def __init__(self, lab, stack):
        self.lab, self.stack = lab, stack

    def start(self, *arguments, **env):
        command = [sys.executable, "-m", "dask", *arguments, *QUIET]
        log = self.stack.enter_context((self.lab.folder / "dask.log").open("a"))
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.lab.folder)} | env
        process = subprocess.Popen(command, cwd=self.lab.root, env=env, stdout=log, stderr=log)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def scheduler(self, *flags):
        file = self.lab.folder / "scheduler.json"
        self.start("scheduler", "--port", "0", "--scheduler-file", str(file), *flags)
        self.address = json.loads(
            until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
        )["address"]

    def worker(self, host, **env):
        def registered():
            return (self.lab.folder / "dask.log").read_text().count("Registered to")

        before = registered()
        process = self.start("worker", self.address, "--no-nanny", "--resources", f"crux:{host}=1", **env)
        until(lambda: registered() > before)
        return process


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    return Lab(tmp_path, monkeypatch, cli)


@pytest.fixture
def cluster(lab):
    need(importlib.util.find_spec("distributed"), "fleet", "the fleet extra is not installed")
    with contextlib.ExitStack() as stack:
        yield Cluster(lab, stack)


def comparable(folder):
    receipts = {receipt["cell"]: receipt for receipt in stored_receipts(folder)}
    for receipt in receipts.values():
        del receipt["measured_at"]
        for seen in receipt["observations"].values():
            del seen["seconds"]
    return receipts


def test_a_run_that_loses_a_worker_equals_a_local_run(lab, cluster, tmp_path):
    lab.prompts += [prompt(f"p{n}", f"Which planet is largest? ({n})", "Jupiter") for n in range(6)]
    lab.save()
    assert lab.measure("--receipts", tmp_path / "local").code == 0
    lab.mood("ours", sleep=0.15)
    cluster.scheduler()
    doomed, _ = cluster.worker("lab"), cluster.worker("lab")
    with subprocess.Popen(lab.command_line("measure", "--scheduler", cluster.address)) as run:
        until(lambda: len(lab.receipts()) >= 3)
        doomed.kill()
        assert len(lab.receipts()) < 16
    assert run.returncode == 0
    assert len(lab.receipts()) == 16
    assert comparable(lab.root / "evidence") == comparable(tmp_path / "local")
    assert (lab.root / "evidence/hosts/lab.json").read_text() == (
        tmp_path / "local/hosts/lab.json"
    ).read_text()
    assert lab.run("gate").code == 0


def test_hosts_without_a_fit_worker_are_named_and_their_cells_stay_missing(lab, cluster, tmp_path):
    lab.config["hosts"]["idle"] = {"backend": "cpu"}
    lab.save()
    cluster.scheduler()
    flags = ["--scheduler", cluster.address, "--worker-wait", "1"]
    first = cluster.worker("lab")
    result = lab.measure(*flags)
    assert (result.code, result.rules) == (1, {"worker-missing"})
    assert "crux:idle" in result.errors[0]["message"]
    assert [receipt["host"] for receipt in lab.receipts()] == ["lab"] * 4

    other_models = shutil.copytree(lab.models, tmp_path / "other")
    (other_models / "b.gguf").write_bytes(tiny_gguf("not the same"))
    odd = cluster.worker("lab", CRUX_MODELS=str(other_models))
    result = lab.measure(*flags, "--host", "lab", "--again")
    assert (result.rules, len(lab.receipts())) == ({"worker-unfit"}, 4)
    assert "different models" in result.errors[0]["message"]

    odd.terminate()
    odd.wait()
    lab.mood("ours", sleep=0.5)
    command = lab.command_line("measure", *flags, "--host", "lab", "--again")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        until(lambda: len(lab.receipts()) > 4)
        first.kill()
        assert "worker-missing" in run.stdout.read()
    assert run.returncode == 1


def test_each_template_goes_whole_to_a_worker_of_its_host(tmp_path, cli):
    need(importlib.util.find_spec("distributed"), "fleet", "the fleet extra is not installed")
    meeting = Meeting(tmp_path, cli)
    meeting.save(fault="dies-after-two-calls")
    meeting.wait_for("one.asked", "two.asked")  # Neither is answered unless both run at once.
    with contextlib.ExitStack() as stack:
        cluster = Cluster(meeting, stack)
        cluster.scheduler()
        workers = {cluster.worker("box").pid for _ in range(2)}
        assert meeting.run("measure", "--scheduler", cluster.address).code == 0
    assert [name for name, *_ in meeting.starts()] == ["one", "two"]
    assert {parent for *_, parent in meeting.starts()} == workers
    # Each server crashes only when it is stopped.
    assert meeting.verdicts() == {
        **{f"echo/{name}/chat": "GREEN" for name in ("one", "two")},
        **{f"parse/{name}/chat/two-calls": "RED" for name in ("one", "two")},
    }


def test_a_task_that_kills_three_workers_is_given_up_and_its_round_goes_on():
    deadly, last = (Task("lab", "ours", None, Request(action="run", lane="cpu"), 1) for _ in range(2))
    placing, given_up = Placing(rounds_of([deadly, last], "ours"), {}), []
    for address in "abc":
        assert [one.tasks for _, one in placing.for_the_free({"lab": [address]})] == [[deadly, last]]
        given_up.append(placing.without_the_lost({"lab": []})[1])
    [(_, rest)] = placing.for_the_free({"lab": ["d"]})
    assert (given_up, rest.tasks, rest.last) == ([[], [], [deadly]], [last], last)


def test_over_tls_as_the_manual_sets_it_up(lab, cluster, monkeypatch):
    need(shutil.which("openssl"), "fleet", "openssl is not installed")
    key, certificate = str(lab.folder / "fleet.key"), str(lab.folder / "fleet.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=fleet".split()  # noqa: SIM905
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    assert "no CA file" in lab.measure("--scheduler", "tls://127.0.0.1:1").stderr
    page = (REPOSITORY / "docs/fleet.md").read_text()
    settings = page.partition("```yaml\n")[2].partition("```")[0].replace("/etc/crux", str(lab.folder))
    (lab.folder / "fleet.yaml").write_text(settings)
    monkeypatch.setenv("DASK_CONFIG", str(lab.folder / "fleet.yaml"))
    cluster.scheduler("--protocol", "tls")
    cluster.worker("lab")
    assert cluster.address.startswith("tls://")
    subprocess.run(lab.command_line("measure", "--scheduler", cluster.address), check=True)
    assert lab.run("gate").code == 0


def test_a_worker_times_two_builds_in_turn(pair):
    pair.owe("speed", measures=["first-token-short"], max_slowdown=5)
    assert _gate_through_a_worker(pair) == (0, ["GREEN"])


def test_a_worker_runs_a_tiny_model_beside_its_reference(tiny):
    assert _gate_through_a_worker(tiny) == (0, ["GREEN"])


def _gate_through_a_worker(lab):
    need(importlib.util.find_spec("distributed"), "fleet", "the fleet extra is not installed")
    lab.save()
    lab.run("derive")
    with contextlib.ExitStack() as stack:
        cluster = Cluster(lab, stack)
        cluster.scheduler()
        cluster.worker("lab")
        subprocess.run(lab.command_line("measure", "--scheduler", cluster.address), check=True)
    return lab.run("gate").code, [one["verdict"] for one in lab.receipts()]
