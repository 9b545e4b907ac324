"""How `check` starts a server and what it leaves behind. The server is a test double."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support.engine_doubles import eventually
from tests.support.measuring import REPOSITORY
from tests.support.replay import CHAT, replay_double

SERVER = """
import os, subprocess, sys, threading, time
sys.path.insert(0, {repository!r})
from tests.support.replay import CHAT, replay_double
port, started = int(sys.argv[1]), time.monotonic()
{before}
with replay_double(port) as server:
    server.fault = lambda answer: {fault}
    threading.Event().wait()
"""
WORKER = """
worker = subprocess.Popen(["sleep", "60"], start_new_session=True)
def hold():
    open("pids", "w").write(f"{os.getpid()} {worker.pid}")
    time.sleep(60)
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(before="", fault="None"):
        (tmp_path / "double.py").write_text(
            SERVER.format(repository=str(REPOSITORY), before=before, fault=fault)
        )
        return shlex.join([sys.executable, "double.py", "{port}"])

    return write


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_amid_hung_requests_ends_everything_at_once(command, tmp_path, number):
    (temporary := tmp_path / "tmp").mkdir()
    typed = command(WORKER, "answer.asked.get('stream') and hold()")
    words = [sys.executable, "-m", "crux_contracts", "check", typed, "--only", "concurrent"]
    with subprocess.Popen(
        words,
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as check:
        eventually(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text())
        pids, sent = (tmp_path / "pids").read_text().split(), time.monotonic()
        check.send_signal(number)
        time.sleep(0.05)
        check.send_signal(number)  # It must not cut the cleaning short.
        assert (check.wait(30) in (128 + number, -number), time.monotonic() - sent < 10) == (True, True)
    assert ([is_gone(int(pid)) for pid in pids], list(temporary.iterdir())) == ([True, True], [])


def test_a_server_that_is_still_loading_is_waited_for(cli, command):
    loading = (
        "time.monotonic() - started < 1.5 and answer.path != '/v1/models' and answer.refuse(503, 'Loading')"
    )
    assert cli("check", command(fault=loading), "--only", "usage").code == 0


def test_another_process_on_the_port_is_not_checked_in_its_place(cli, command, tmp_path):
    """The double only says which port it was given, and the test takes it."""
    typed, ports = (
        command("open('port.new', 'w').write(str(port)); os.rename('port.new', 'port'); time.sleep(60)"),
        tmp_path / "port",
    )
    over, others = threading.Event(), []

    def take_each_port():
        with contextlib.ExitStack() as stack:
            while not over.wait(0.02):
                if ports.exists():
                    port = int(ports.read_text())
                    ports.unlink()
                    others.append(stack.enter_context(replay_double(port)))

    (thread := threading.Thread(target=take_each_port)).start()
    try:
        result = cli("check", typed, "--only", "usage", "--timeout", "20")
    finally:
        over.set()
        thread.join()
    assert (result.code, "another process answered on its port" in result.stderr) == (2, True)
    assert not any(one.path == CHAT for other in others for one in other.received)
