"""A stuck server is told from a slow one. The clock, the processes and the server are test doubles."""

import itertools
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from crux_contracts.engines import deadline, idleness
from crux_contracts.engines.endpoint import Endpoint
from crux_contracts.engines.idleness import Idleness, cpu_seconds
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import Bench
from crux_contracts.engines.routes import CHAT
from crux_contracts.engines.serving import LiveServer
from crux_contracts.model.check import Call
from crux_contracts.model.request import Request
from crux_contracts.system.threads import in_threads
from tests.support.engine_doubles import completion, server_double


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(idleness, "time", clock)
    return clock


def watching(cpu_times):
    watch = Idleness(iter(cpu_times).__next__)
    watch.counts = True
    return watch


def looks_until_stuck(watch, clock, most=100, *, step_s=1, threads=1):
    for looks in range(1, most + 1):
        clock.now += step_s
        if sum(watch.is_stuck(looks) for _ in range(threads)):
            return looks
    return None


@pytest.mark.parametrize(
    ("cpu_times", "looks"),
    [
        pytest.param(itertools.repeat(3.0), 11, id="stopped"),
        pytest.param(itertools.count(0, 0.005), 11, id="an event loop ticks"),
        pytest.param(itertools.count(0, 0.02), None, id="a fiftieth of a core"),
        pytest.param((at // 8 for at in itertools.count()), None, id="in bursts"),
        pytest.param(itertools.count(500, -1), None, id="its workers end"),
        pytest.param(itertools.repeat(None), None, id="not to be seen"),
    ],
)
def test_only_ten_seconds_with_no_work_are_a_hang(clock, cpu_times, looks):
    assert looks_until_stuck(watching(cpu_times), clock) == looks


@pytest.mark.parametrize("how", [{"threads": 4}, {"step_s": 60}])
def test_neither_many_requests_nor_a_paused_machine_make_it_sooner(clock, how):
    assert looks_until_stuck(watching(itertools.repeat(0)), clock, **how) == 11


@pytest.mark.parametrize(("has_replied", "looks"), [(False, 2), (True, 11)])
def test_a_request_after_a_hang_waits_anew_only_if_something_came(clock, has_replied, looks):
    watch = watching(itertools.repeat(0))
    looks_until_stuck(watch, clock)
    if has_replied:
        watch.note_reply()
    assert looks_until_stuck(watch, clock) == looks


@pytest.fixture
def stopped():
    """Starts a process that holds these sockets, and stops it once it has used some CPU time."""
    started = []

    def start(*sockets):
        code = (
            "import os, signal\nwhile sum(os.times()[:2]) < 0.02: pass\nos.kill(os.getpid(), signal.SIGSTOP)"
        )
        child = subprocess.Popen([sys.executable, "-Sc", code], pass_fds=[one.fileno() for one in sockets])
        started.append(child)
        os.waitpid(child.pid, os.WUNTRACED)
        return psutil.Process(child.pid)

    yield start
    for child in started:
        child.kill()
        child.wait()


def test_work_that_is_done_elsewhere_has_no_cpu_time(stopped):
    server, docker_double = stopped(), SimpleNamespace(name=lambda: "docker")
    assert cpu_seconds([server]) >= 0.02
    assert [cpu_seconds([server, docker_double]), cpu_seconds([])] == [None, None]


def test_a_proxy_is_idle_only_if_the_server_behind_it_is_ours_too(stopped):
    with (
        socket.create_server(("127.0.0.1", 0)) as listening,
        socket.create_connection(listening.getsockname()) as asking,
        listening.accept()[0] as answering,
    ):
        proxy, server = stopped(asking), stopped(listening, answering)
        assert cpu_seconds([proxy]) is None
        assert cpu_seconds([server]) >= 0.02
        assert cpu_seconds([proxy, server]) >= 0.04


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the state of each thread")
def test_a_server_with_a_thread_that_is_ready_to_run_is_not_idle(monkeypatch):
    """The main thread sleeps, and the one that looks is running."""
    monkeypatch.setattr(idleness, "asks_another", lambda _: False)
    assert in_threads(cpu_seconds, [[psutil.Process()]]) == [None]


@pytest.mark.parametrize(
    ("is_warm", "was_only_slow", "broke"), [(True, False, "hung"), (False, False, None), (True, True, None)]
)
def test_a_request_is_given_up_once_a_warm_server_is_stuck(monkeypatch, is_warm, was_only_slow, broke):
    """The reply comes only after more looks than a stuck server gets."""
    for module in (deadline, idleness):
        monkeypatch.setattr(module, "LOOK_S", 0.002)
    enough = threading.Event()

    class Counted(Idleness):
        def is_stuck(self, looks):
            if looks > 50:
                enough.set()
            return super().is_stuck(looks)

    def answer(body):
        if "logprobs" in body:
            enough.wait(60)
        return 200, completion("It is a fine day.")

    with server_double({CHAT: answer}) as server:
        endpoint = Endpoint(server.url, local=True)
        endpoint.idleness, endpoint.patience.on_echo.was_only_slow = Counted(lambda: 0), was_only_slow
        job = Job(Request(action="serve", lane="cpu"), Bench("lab", Path(), 600, echo=object()))
        if is_warm:
            LiveServer(endpoint, job, CHAT, "m", str, {}).send([Call(CHAT, {}, budget=4)])
        enough.clear()
        response = endpoint.exchange(CHAT, {"logprobs": True}, 600)
        enough.set()
    assert response.broke == broke
