"""Several servers at once. Two servers that each wait for the other's request prove that they overlap."""

import os
import shlex
import signal
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from crux_contracts import api
from crux_contracts.echo.model import echo_model
from crux_contracts.measure import sharing
from crux_contracts.measure.host_process import HostProcess
from crux_contracts.measure.installed import Installed
from crux_contracts.measure.local_host import Briefing, LocalHost
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.measure.order import Round, in_order, rounds_of
from crux_contracts.model.config import Config
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request
from crux_contracts.system import capacity
from tests.support.echo import PROJECT, cases, ours
from tests.support.measuring import stored_receipts
from tests.support.meeting import Meeting

BOTH = ("one.asked", "two.asked")
LLAMA = "llama-server -m {model} --port {port}"


@pytest.fixture(autouse=True)
def _room(monkeypatch):
    monkeypatch.setattr(sharing, "usable_cores", lambda: 4)
    monkeypatch.setattr(sharing, "available_bytes", lambda: 64 << 30)
    monkeypatch.setattr(sharing, "gpu_backend", lambda environ: environ.get("GPU_DOUBLE"))
    monkeypatch.setattr(sharing, "CAN_HIDE", True)
    for name in ("LLAMA_ARG_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def meeting(tmp_path, cli):
    return Meeting(tmp_path, cli)


def running(meeting):
    return [pid for _, *pids in meeting.starts() for pid in pids if pid != os.getpid() and is_alive(pid)]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def once_the_other_job_waits(meeting, monkeypatch, action):
    """In place of this job's second task. The other's is never answered."""
    meeting.wait_for("never")
    do = LocalHost.do

    def hooked(host, task):
        if task.request.exercise == "echo":
            return do(host, task)
        deadline = time.monotonic() + 120
        while not (meeting.record / "two.asked").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return action()

    monkeypatch.setattr(LocalHost, "do", hooked)


def test_two_jobs_overlap_and_store_what_one_does_and_memory_is_read_alone(meeting, tmp_path, monkeypatch):
    real = echo_model(ours("json")).write(tmp_path / "written").rename(meeting.root / "real.gguf")
    meeting.save(fault="dies-after-two-calls", models={"real": {"file": real.name}}, checks=["memory"])
    do, beside_memory = LocalHost.do, []

    def hooked(host, task):
        if not task.request.watch_memory:
            return do(host, task)
        beside_memory.append(running(meeting))
        return TaskResult(Observation(refused="a test double"), asked=False)

    def stored(jobs):
        result = meeting.run("measure", "--jobs", jobs, "--models", real, "--receipts", tmp_path / jobs)
        receipts = {one["cell"]: one for one in stored_receipts(tmp_path / jobs)}
        return result.stderr, without_times(receipts)

    monkeypatch.setattr(LocalHost, "do", hooked)
    meeting.wait_for(*BOTH)
    said, together = stored("3")
    assert "--jobs 3: running 2 at a time, since only 2 models can run at once\n" in said
    assert [name for name, *_ in meeting.starts()] == ["one", "two"]
    assert beside_memory and not any(beside_memory), said
    for name in ("one", "two"):
        assert together[f"echo/box/{name}/chat"]["verdict"] == "GREEN"
        last = together[f"parse/box/{name}/chat/two-calls"]
        assert last["verdict"] == "RED" and "after its last reply" in last["observations"]["server"]["stderr"]
    assert together == stored("1")[1]


def test_a_crash_at_the_stop_is_its_own_templates_though_the_last_case_was_refused(meeting, monkeypatch):
    meeting.save(fault="dies-after-two-calls")
    do = LocalHost.do

    def hooked(host, task):
        result = do(host, task)
        is_last = task.request.exercise == "parse"
        return TaskResult(Observation(refused="a test double"), asked=False) if is_last else result

    monkeypatch.setattr(LocalHost, "do", hooked)
    meeting.run("measure", "--jobs", "1")
    assert meeting.verdicts() == {
        **dict.fromkeys(("echo/one/chat", "echo/two/chat"), "GREEN"),
        **dict.fromkeys(("parse/one/chat/two-calls", "parse/two/chat/two-calls"), "RED"),
    }


def without_times(value):
    if isinstance(value, dict):
        return {
            key: without_times(one) for key, one in value.items() if key not in ("seconds", "measured_at")
        }
    return [without_times(one) for one in value] if isinstance(value, list) else value


def test_fail_fast_stops_at_the_case_that_one_job_would_and_stops_every_server(meeting, cli, monkeypatch):
    meeting.save()
    once_the_other_job_waits(meeting, monkeypatch, lambda: TaskResult(Observation(status=-signal.SIGABRT)))
    flags = ["--template", meeting.root / "templates", "--api", "chat", "--only", "parse/chat/two-calls"]
    result = cli(
        "check", shlex.join(meeting.command), *flags, "--fail-fast", "--jobs", "2", "--format", "json"
    )
    verdicts = {name: one["verdict"] for name, one in cases(result).items()}
    assert (result.code, verdicts) == (1, {"echo/one/chat": "GREEN", "parse/one/chat/two-calls": "RED"})
    assert not running(meeting)


def test_a_killed_job_is_an_error_and_the_receipts_so_far_are_kept(meeting, monkeypatch):
    def kill():
        os.kill(meeting.starts()[1][2], signal.SIGKILL)
        return TaskResult(Observation(refused="a test double"), asked=False)

    meeting.save()
    once_the_other_job_waits(meeting, monkeypatch, kill)
    result = meeting.run("measure", "--jobs", "2")
    assert (result.code, "the process of one job ended with status -9" in result.stderr) == (2, True)
    assert meeting.verdicts()["echo/two/chat"] == "GREEN"
    assert "parse/two/chat/two-calls" not in meeting.verdicts()
    deadline = time.monotonic() + 120
    while running(meeting):  # The guard of its server does that, and nothing waits for the guard.
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_ctrl_c_stops_the_other_job_in_the_middle_of_a_request(meeting, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    meeting.save()
    once_the_other_job_waits(meeting, monkeypatch, interrupt)
    assert meeting.run("measure", "--jobs", "2").code == 130
    assert (running(meeting), meeting.verdicts()["echo/one/chat"]) == ([], "GREEN")


def test_a_job_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    """As in a notebook that has changed to a project's folder."""
    (tmp_path / "signal.py").write_text("raise SystemExit('the project was imported')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    config = Config.model_validate(PROJECT)
    job = HostProcess(Briefing(tmp_path, config, (), None, [], [], None, {}))
    task = Task("box", "server", "another build", Request(action="serve", lane="cpu"), 1)
    try:
        with pytest.raises(api.CannotJudge, match="server is not what it was when this run began"):
            list(job.run(Round([task], None)))
    finally:
        job.stop()


def test_results_that_come_early_are_held_back():
    assert list(in_order("abc", [("c", 3), ("a", 1), ("b", 2)])) == [("a", 1), ("b", 2), ("c", 3)]


@pytest.mark.parametrize("words", [["check", LLAMA], ["measure"]])
@pytest.mark.parametrize("value", ["0", "-1", "many"])
def test_a_bad_number_of_jobs(cli, words, value):
    result = cli(*words, "--jobs", value)
    assert (result.code, "Invalid value for '--jobs'" in result.stderr) == (2, True)


def test_jobs_from_python_and_with_a_fleet(cli):
    with pytest.raises(api.CannotJudge, match="`jobs`: should be greater than or equal to 1"):
        api.check(LLAMA, jobs=0)
    assert "each worker is one job" in cli("measure", "--jobs", "2", "--scheduler", "127.0.0.1:1").stderr


@pytest.fixture
def decided(tmp_path, monkeypatch):
    """The sharing of three models, with nothing started. The programs on the PATH are empty test doubles."""
    for name, text in (("llama-server", ""), ("ollama", ""), ("mine", ""), ("sh/ollama", "#!/bin/sh\n")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")

    def decide(command=LLAMA, jobs=None, *, size=200, subject=(), model=(), task=(), request=()):
        settings = PROJECT["subject"] | {"command": shlex.split(command)} | dict(subject)
        config = Config.model_validate(PROJECT | {"subject": settings})
        ours = {"bytes": 0, "encoder": "embeddings"} | dict(model)
        entries = [ModelFile.model_construct(file=one, sha256=one * 64, **ours) for one in "abc"]
        host = SimpleNamespace(
            installed=Installed(tmp_path, config, tmp_path, tmp_path),
            models=[SimpleNamespace(entry=one) for one in entries],
        )
        plain = Request(action="serve", lane="cpu", exercise="echo").but(**dict(request))
        fields = {"build": "0", "timeout_s": 1, "criteria": object()} | dict(task)
        requests = [plain.but(model=one.sha256) for one in entries]
        tasks = [Task("box", "server", request=one, **fields) for one in requests for _ in range(size)]
        return sharing.sharing_of(rounds_of(tasks, "server"), host, jobs)

    return decide


@pytest.mark.parametrize(
    ("given", "jobs"),
    [
        ({}, 3),
        ({"jobs": 1}, 1),
        ({"jobs": 2}, 2),
        ({"size": 10}, 1),
        ({"size": 10, "jobs": 2}, 2),
        ({"command": f"A=1 {LLAMA} -t 1"}, 3),
        ({"command": f"{LLAMA} --threads 2"}, 2),
        ({"command": "ollama", "subject": {"adapter": "ollama"}}, 3),
        ({"command": "ollama", "subject": {"adapter": "ollama", "threads": 2}}, 2),
        *(
            ({"command": f"{program} {{model}} {{port}}", "jobs": jobs}, jobs or 1)
            for program in ("mine", "sh/ollama", "nice llama-server", f"{sys.executable} mine")
            for jobs in (None, 2)
        ),
    ],
)
def test_how_many_run_at_once(decided, given, jobs):
    assert decided(**given).jobs == jobs


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"task": {"build": None}}, "we do not start the server"),
        ({"task": {"sampling": object()}}, "time and memory"),
        ({"request": {"watch_memory": True}}, "time and memory"),
        ({"request": {"is_timed": True}}, "time and memory"),
        ({"request": {"lane": "gpu"}}, "GPU"),
        ({"command": f"GPU_DOUBLE=cuda {LLAMA}"}, "GPU"),
        ({"request": {"action": "run"}}, "checks of a server"),
        ({"task": {"criteria": None}}, "plug-in"),
        ({"model": {"encoder": None}}, "only the echo model"),
        ({"model": {"served": "name"}}, "only the echo model"),
        ({"subject": {"adapter": "script"}}, "the adapter script"),
        ({"subject": {"gentle": {}}}, "gentle"),
        ({"command": f"{LLAMA} --metrics-port=9090"}, "fixed port"),
        ({"command": f"{LLAMA} --slot-save-path slots"}, "share their slot-save-path"),
        ({"request": {"variant": ["--log-file", "a.log"]}}, "share their log-file"),
        ({"command": f"{LLAMA} -t -1"}, "a server takes 4"),
        ({"command": f"OMP_NUM_THREADS=3 {LLAMA}"}, "a server takes 3"),
        ({"subject": {"threads": 1}}, "a server takes 4"),  # Nothing passes it on to llama-server.
    ],
)
def test_what_runs_alone_whatever_was_asked(decided, given, why):
    found = decided(jobs=2, **given)
    assert (found.jobs, why in found.why) == (1, True), found.why


def test_only_as_many_as_fit_in_memory(decided, monkeypatch):
    monkeypatch.setattr(sharing, "available_bytes", lambda: 5 << 30)
    assert [decided().within_memory(gib << 30).jobs for gib in (0, 2, 3)] == [3, 2, 1]


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "150 100", "a/b/cpu.max": "max 100", "a/b/memory.max": "max"}
            | {
                "a/memory.max": "900",
                "a/memory.current": "500",
                "a/memory.stat": "anon 9\ninactive_file 100",
            },
        ),
        (
            "2:cpu,cpuacct:/a\n1:memory:/unseen",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "50", "cpu,cpuacct/a/cpu.cfs_period_us": "100"}
            | {"memory/memory.limit_in_bytes": "900", "memory/memory.usage_in_bytes": "500"}
            | {"memory/memory.stat": "total_inactive_file 100"},
        ),
    ],
)
def test_the_limits_of_a_container(tmp_path, monkeypatch, membership, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(capacity, "_GROUPS", tmp_path)
    monkeypatch.setattr(capacity, "_MEMBERSHIP", tmp_path / "membership")
    assert capacity.usable_cores() == 8
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (capacity.usable_cores(), capacity.available_bytes()) == (1, 500)
