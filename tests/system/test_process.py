import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from crux_contracts.system.process import CannotStart, Child, run
from tests.support.engine_doubles import eventually
from tests.support.engines import is_running

PLACE = {"cwd": Path("/"), "env": {"PATH": os.defpath}}


def shell(script, timeout_s=60, **options):
    return run(["sh", "-c", script], timeout_s=timeout_s, **PLACE, **options)


def test_both_streams_and_the_status_come_back():
    assert shell("cat; echo no >&2; exit 3", stdin=b"a\0b") == (3, b"a\0b", b"no\n", None)


def test_a_signal_is_a_negative_status():
    assert shell("kill -s USR1 $$").status == -signal.SIGUSR1


def test_input_that_is_never_read_does_not_block():
    assert shell("sleep 600", timeout_s=0.2, stdin=bytes(8 << 20)).exceeded == "time"


def test_large_input_and_output_do_not_deadlock():
    assert len(shell("cat", stdin=bytes(4 << 20)).stdout) == 4 << 20


def test_a_loop_is_killed_at_the_output_limit_and_its_start_is_kept():
    done = shell("yes '> '", limit=999)
    assert (done.exceeded, done.stdout) == ("output", b"> \n" * 333)


def test_output_of_exactly_the_limit_is_whole():
    assert shell("printf abc", limit=3) == (0, b"abc", b"", None)


def test_a_grandchild_dies_when_the_child_ends():
    done = shell("sleep 600 & echo $!")
    assert done.exceeded is None
    assert eventually(lambda: not is_running(int(done.stdout)))


def test_a_child_that_ignores_sigterm_is_still_stopped():
    with Child(["sh", "-c", "trap '' TERM; echo ready; sleep 600"], **PLACE) as child:
        child.wait(60, lambda output: b"ready" in output)
        assert child.stop(grace_s=0.05) == -signal.SIGKILL


@pytest.mark.parametrize("option", ["terminal=False", "terminal=True", "ends_by_itself=True"])
def test_the_whole_group_dies_when_we_are_killed(option):
    runner = f"""
import time
from crux_contracts.system.process import Child
script = "trap '' HUP; sleep 600 & echo $$ $!; wait"
child = Child(["/bin/sh", "-c", script], cwd="/", env={{}}, {option})
child.wait(60, lambda output: output.endswith(b"\\n"))
print(child.take()[0].decode().strip(), flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", runner], stdout=subprocess.PIPE) as process:
        pids = [int(word) for word in process.stdout.readline().split()]
        alive = [is_running(pid) for pid in pids]
        process.kill()
    assert alive == [True, True]
    assert eventually(lambda: not any(map(is_running, pids)))


def test_a_terminal_is_stdin_and_stdout_but_not_stderr():
    script = "for n in 0 1 2; do test -t $n && echo $n; done; echo log >&2"
    with Child(["sh", "-c", script], terminal=True, **PLACE) as child:
        assert child.finish(60) == (0, b"0\r\n1\r\n", b"log\n", None)


@pytest.mark.parametrize("command", [["/no/such/program"], ["/"], ["sh", "a\0b"], ["sh", "x" * (4 << 20)]])
def test_a_program_that_cannot_start_is_named_and_leaks_nothing(command):
    before = len(list(Path("/dev/fd").iterdir()))
    with pytest.raises(CannotStart, match=f"cannot start {command[0]}"):
        run(command, timeout_s=60, **PLACE)
    assert len(list(Path("/dev/fd").iterdir())) <= before


def test_output_can_be_taken_while_its_reader_rests(tmp_path):
    script = f"echo one; read _; echo two; touch {tmp_path}/said; read _"
    with Child(["sh", "-c", script], rest_s=600, **PLACE) as child:
        child.wait(60, lambda output: b"one" in output)
        child.send(b"\n")
        assert eventually((tmp_path / "said").exists)
        assert child.take() == (b"one\ntwo\n", b"")


def test_a_resting_reader_keeps_the_last_words_and_the_limit():
    with Child(["sh", "-c", "echo one >&2; sleep 0.05; echo two >&2"], rest_s=600, **PLACE) as child:
        assert child.finish(60) == (0, b"", b"one\ntwo\n", None)
    with Child(["sh", "-c", "echo; sleep 0.05; yes"], rest_s=0.01, limit=999, **PLACE) as child:
        assert child.finish(60).exceeded == "output"
