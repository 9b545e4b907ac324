"""The one module that starts processes.

A child leads a session of its own and has a limit on its output. Its whole process group is killed when
it ends, when it is stopped, and when we die, even by SIGKILL.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import termios
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from crux_contracts.errors import CannotJudge
from crux_contracts.limits import MAX_ENGINE_OUTPUT_BYTES
from crux_contracts.system.daemons import Daemons

if TYPE_CHECKING:
    from psutil import Process

Exceeded = Literal["time", "output"]

# Reads the child's group, then blocks on a pipe that only we hold open: end of file means that we died.
_GUARD = ("/bin/sh", "-c", 'read group && { read never; kill -s KILL -- "-$group"; }')
# A process that left the group can hold the pipes open for ever.
_DRAIN_S = 2.0
_LAST_STDERR_BYTES = 2000
# With this much waiting, a rest could let the pipe fill and hold the child up.
_BUSY_PIPE_BYTES = 1 << 14
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)


class CannotStart(CannotJudge):
    """The program is absent, is not executable, or the machine has no room for another process."""


class Completed(NamedTuple):
    """`status` is negative for a signal. `exceeded` names the limit for which the child was killed."""

    status: int
    stdout: bytes
    stderr: bytes
    exceeded: Exceeded | None = None


class Child:
    """A running program. With `terminal`, a pseudo-terminal is its stdin and its stdout.

    `prepare` runs in the child just before the program does, to set resource limits. With `no_daemons`, the
    processes that it starts in sessions of their own end with it too. One that `ends_by_itself`, as git
    does, is guarded only from just after its start, which saves a `fork` of all our memory. With
    `counts_writes`, `writes` is how often it wrote to stdout, on a system whose pipes can keep writes apart.
    With `rest_s`, output that is not taken is read only that often, so a log does not wake us at each line.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        limit: int = MAX_ENGINE_OUTPUT_BYTES,
        terminal: bool = False,
        prepare: Callable[[], None] | None = None,
        no_daemons: bool = False,
        ends_by_itself: bool = False,
        counts_writes: bool = False,
        rest_s: float = 0,
    ) -> None:
        self._rest_s = rest_s
        self._resting: dict[int, bytearray] = {}
        self.writes = 0 if counts_writes and sys.platform == "linux" and not terminal else None
        self._enrols_itself = not ends_by_itself or terminal or prepare is not None
        self._daemons = Daemons() if no_daemons else None
        env = {**env, **self._daemons.mark} if self._daemons else env
        self.exceeded: Exceeded | None = None
        self._limit = limit
        self._streams = (bytearray(), bytearray())
        self._changed = threading.Condition()
        self._status: int | None = None
        self._reaped = False
        self._was_stopped = False
        self.last_stderr = b""
        self._sending = threading.Lock()
        try:
            self._input: int | None
            self._input, outputs = self._start(command, cwd, env, terminal, prepare)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            reason = getattr(error, "strerror", None) or error
            raise CannotStart(f"cannot start {command[0]}: {reason}") from error
        self.group = self._process.pid
        self._pumps = [_background(self._pump, *pair) for pair in zip(outputs, self._streams, strict=True)]
        _background(self._reap)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def ended(self) -> bool:
        return self._status is not None

    @property
    def own_status(self) -> int | None:
        """How it ended, if it did so by itself. No signal of ours makes it crash."""
        is_ours = (self._was_stopped and -(self._status or 0) not in _CRASHES) or self.exceeded
        return None if is_ours else self._status

    def send(self, content: bytes, *, close: bool = False) -> None:
        """Write to the child's input. A child that does not read cannot block the caller."""
        _background(self._write, content, close)

    def processes(self) -> list["Process"]:
        """Itself, its descendants, and those that it left behind in its session or as daemons."""
        return [] if self.ended or self._daemons is None else self._daemons.family_of(self.group)

    def wait(self, timeout_s: float, until: Callable[[bytes], object] | None = None) -> bool:
        """Wait for the child's end, or for `until` to hold of its stdout. False if time ran out."""
        with self._changed:
            return self._changed.wait_for(
                lambda: self.ended or bool(until and until(bytes(self._streams[0]))), timeout_s
            )

    @property
    def stdout(self) -> bytes:
        """What has not been taken yet."""
        with self._changed:
            return bytes(self._streams[0])

    @property
    def stderr(self) -> bytes:
        """What has not been taken yet."""
        with self._changed:
            return bytes(self._streams[1])

    def take(self) -> tuple[bytes, bytes]:
        """Its stdout and stderr since the last call. The output limit applies to what is not yet taken."""
        with self._changed:
            for descriptor, stream in self._resting.items():
                if size := _unread(descriptor):
                    self._keep(os.read(descriptor, size), stream)
            stdout, stderr = (bytes(stream) for stream in self._streams)
            for stream in self._streams:
                stream.clear()
        return stdout, stderr

    def finish(self, timeout_s: float) -> Completed:
        """Let the child end by itself within the time, or else kill it."""
        if not (self.wait(timeout_s) or self._reaped):
            self.exceeded = self.exceeded or "time"
        return Completed(self.stop(), *self.take(), self.exceeded)

    def stop(self, grace_s: float = 0) -> int:
        """Kill the group, first giving it `grace_s` to obey SIGTERM. Returns the child's status."""
        if not self._reaped:
            self._was_stopped = True
            if self._daemons:
                self._daemons.note_descendants(self.group)
        try:
            if grace_s:
                self._signal(signal.SIGTERM)
                self.wait(grace_s)
        finally:  # also after Ctrl-C
            self._signal(signal.SIGKILL)
            with self._changed:
                while self._status is None:
                    self._changed.wait()
        return self._status

    def _start(
        self,
        command: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        terminal: bool,
        prepare: Callable[[], None] | None,
    ) -> tuple[int, list[int]]:
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as on_failure:

            def channel(ours: int, other: int) -> tuple[int, int]:
                on_failure.callback(os.close, ours)
                theirs.callback(os.close, other)
                return ours, other

            self._lifeline, watched = channel(*reversed(os.pipe()))
            self._guard = subprocess.Popen(
                _GUARD,
                stdin=watched,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
            on_failure.callback(self._dismiss_guard)
            if terminal:
                master, slave = channel(*os.openpty())
                termios.tcsetwinsize(slave, (50, 4096))  # so wide that no echo or reply is wrapped
                ends = [channel(os.dup(master), os.dup(slave)), (master, slave)]
            else:
                ends = [channel(*reversed(os.pipe())), channel(*os.pipe())]
            if self.writes is not None:
                fcntl.fcntl(ends[1][1], fcntl.F_SETFL, os.O_DIRECT)  # A read then takes one write.
            ours, streams = zip(*ends, channel(*os.pipe()), strict=True)

            def enrol() -> None:
                # The child names itself to the guard, so at no moment does it run unguarded.
                os.write(self._lifeline, b"%d\n" % os.getpid())
                if terminal:
                    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
                if prepare:
                    prepare()

            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                start_new_session=True,
                preexec_fn=enrol if self._enrols_itself else None,
            )
            if not self._enrols_itself:
                os.write(self._lifeline, b"%d\n" % self._process.pid)
            on_failure.pop_all()
        return ours[0], list(ours[1:])

    def _write(self, content: bytes, close: bool) -> None:
        with self._sending:
            if self._input is None:
                return
            rest = memoryview(content)
            with contextlib.suppress(OSError):
                while rest:
                    rest = rest[os.write(self._input, rest) :]
            if close:
                os.close(self._input)
                self._input = None

    def _pump(self, descriptor: int, stream: bytearray) -> None:
        with contextlib.suppress(OSError):  # a terminal reports its end as an error
            while chunk := os.read(descriptor, 1 << 16):
                with self._changed:
                    if not self._keep(chunk, stream):
                        break
                    if self._rest_s and len(chunk) < _BUSY_PIPE_BYTES:
                        self._resting[descriptor] = stream
                        self._changed.wait_for(lambda: self._reaped, self._rest_s)
                        del self._resting[descriptor]
        os.close(descriptor)

    def _keep(self, chunk: bytes, stream: bytearray) -> bool:
        """False at the output limit. The caller holds `_changed`."""
        room = self._limit - sum(map(len, self._streams))
        stream += chunk[:room]
        if stream is self._streams[1]:
            self.last_stderr = (self.last_stderr + chunk)[-_LAST_STDERR_BYTES:]
        elif self.writes is not None:
            self.writes += 1
        if len(chunk) > room:
            self.exceeded = self.exceeded or "output"
            self._signal(signal.SIGKILL)
            return False
        self._changed.notify_all()
        return True

    def _reap(self) -> None:
        status = self._process.wait()
        self._signal(signal.SIGKILL)
        with self._changed:
            self._reaped = True
            self._changed.notify_all()  # A resting pump reads what is left.
        if self._daemons:
            self._daemons.kill()
        self._dismiss_guard()
        os.close(self._lifeline)
        self.send(b"", close=True)
        for pump in self._pumps:
            pump.join(_DRAIN_S)
        with self._changed:
            self._status = status
            self._changed.notify_all()

    def _dismiss_guard(self) -> None:
        self._guard.kill()
        self._guard.wait()

    def _signal(self, number: int) -> None:
        if not self._reaped:  # afterwards the group's number may be another's
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.group, number)


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout_s: float,
    stdin: bytes = b"",
    limit: int = MAX_ENGINE_OUTPUT_BYTES,
    prepare: Callable[[], None] | None = None,
    ends_by_itself: bool = False,
) -> Completed:
    """Run a program to its end or to a limit. Raises `CannotStart`."""
    with Child(
        command, cwd=cwd, env=env, limit=limit, prepare=prepare, ends_by_itself=ends_by_itself
    ) as child:
        child.send(stdin, close=True)
        return child.finish(timeout_s)


def _unread(descriptor: int) -> int:
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)


def _background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
