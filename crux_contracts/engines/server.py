"""A server of ours on loopback, kept warm for as long as cells ask for the same one."""

import errno
import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from crux_contracts.engines.access import Access
from crux_contracts.engines.crashes import note_ready
from crux_contracts.engines.device import Placement
from crux_contracts.engines.endpoint import Endpoint
from crux_contracts.engines.environment import echo_environment
from crux_contracts.engines.idleness import Idleness, cpu_seconds
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher, observed, placed
from crux_contracts.engines.patience import Patience
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.judge.run_errors import announces
from crux_contracts.model.adapters import APR_OVERRIDE
from crux_contracts.model.check import Failed
from crux_contracts.model.observation import Observation
from crux_contracts.system.network import listeners, may_serve
from crux_contracts.system.process import Child, Completed

LOOPBACK = "127.0.0.1"
PORT = "{port}"

_HEALTH = "/health"
_POLL_S = 0.05
_LAST_BREATH_S = 0.02
"""A server may die of a request just after it has answered. An echo case takes less time than this wait, so
there the next cell sees the crash."""
_LOG_REST_S = 0.1
_GRACE_S = 5
_PORT_TRIES = 3


@dataclass(frozen=True)
class Launch:
    """`{port}` stands for the port, within a word of `command` or a value of `env`.

    With `any_answer`, the server is ready once `health` gives any status below 500.
    """

    command: list[str]
    placement: Placement
    model: tuple[Path | None, str | None]
    health: str = _HEALTH
    env: Mapping[str, str] = field(default_factory=dict)
    any_answer: bool = False
    key: str | None = None
    access: Access | None = None


@dataclass
class Running:
    """`log` is what it wrote until it was ready. `folder` holds its home, and goes when it stops."""

    launch: Launch
    child: Child
    endpoint: Endpoint
    port: int
    claim: socket.socket
    folder: Path
    env: dict[str, str]
    log: str = ""
    overridden: bool = False
    _said: str = ""

    def said(self) -> str:
        """What it has written during the present cell."""
        self._said += _text(self.child.take())
        return self._said

    def listening_files(self) -> list[Path]:
        """The program of the process that listens, and the script that it was given, if any."""
        import psutil

        files = []
        for process in listeners(self.child.processes(), self.port):
            with suppress(psutil.Error):
                script = next((word for word in process.cmdline()[1:] if not word.startswith("-")), "")
                files += [Path(process.exe()), Path(process.cwd(), script)]
        return [file.resolve() for file in files if os.path.isfile(file)]  # noqa: PTH113

    def end_cell(self) -> str:
        said, self._said = self.said(), ""
        return said


class WarmServer:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._running: Running | None = None
        self._patience: dict[object, Patience] = {}

    def observe(self, launch: Launch, job: Job, work: Callable[[Running], Observation]) -> Observation:
        """Do `work` on a ready server. A server that dies, at the start or later, is what was observed."""
        try:
            running = self.ready(launch, job)
        except Failed as failure:
            return failure.seen
        try:
            seen = work(running)
        except Failed as failure:
            seen = failure.seen
        seen = seen.but(command=seen.command or launch.command)
        seen = placed(seen, job, self._launcher.listed(running.child), self._launcher.command.weights)
        breaks = {exchange.broke for exchange in seen.exchanges or ()}
        is_broken = breaks & {"dropped", "unreachable"} or seen.failure.kind in (
            "unreachable",
            "stream_truncated",
        )
        running.child.wait(0.5 if is_broken else 0 if job.bench.is_ours else _LAST_BREATH_S)
        log = running.end_cell()
        if (
            job.bench.echo and not job.request.exercise
        ):  # A run for the check `flags`, which may read the log.
            seen = seen.but(stderr=running.log + log)
        running.overridden = running.overridden or announces(APR_OVERRIDE, running.log, log)
        if running.overridden:
            seen = seen.but(refused=APR_OVERRIDE.why)
        if running.child.ended:
            seen = seen.but(status=running.child.stop(), exceeded=running.child.exceeded)
        # One that is still generating would slow the next cell.
        if running.child.ended or seen.exceeded or "hung" in breaks or running.endpoint.is_broken_down:
            self.stop(grace_s=0)
        return (
            seen.but(stderr=seen.stderr or log or None)
            if seen.fault or seen.exceeded or seen.status
            else seen
        )

    def ready(self, launch: Launch, job: Job) -> Running:
        """Raises `Failed`, or `Unavailable` if other processes keep taking its port."""
        if self._running and self._running.launch == launch and not self._running.child.ended:
            return self._running
        for tries_left in reversed(range(_PORT_TRIES)):
            self.stop()
            running = self._running = self._start(launch, job)
            answers = _answers(running, job)
            if answers and may_serve(running.child.processes(), running.port):
                note_ready(running.child)
                running.log = _text(running.child.take())
                return running
            completed = running.child.finish(0)
            self.stop()
            if answers and tries_left:
                continue
            if answers:
                raise Unavailable(f"another process answered on its port, in each of {_PORT_TRIES} starts")
            if not (tries_left and _port_was_taken(completed)):
                break
        raise Failed(observed(launch.command, completed))

    def stop(self, grace_s: float = _GRACE_S) -> None:
        running, self._running = self._running, None
        if running:
            running.child.stop(grace_s)
            running.claim.close()
            shutil.rmtree(running.folder, ignore_errors=True)

    def _start(self, launch: Launch, job: Job) -> Running:
        claim = _claim_on_a_port()
        port = str(claim.getsockname()[1])
        self._launcher.setup.workspace.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="server-", dir=self._launcher.setup.workspace))
        command = [word.replace(PORT, port) for word in launch.command]
        env = {name: value.replace(PORT, port) for name, value in launch.env.items()}
        env |= echo_environment(self._launcher.setup) if job.bench.is_ours else {}
        rest_s = _LOG_REST_S if job.bench.is_ours else 0  # A server that may be timed is never held up.
        try:
            child = self._launcher.start(command, folder, launch.placement, env=env, rest_s=rest_s)
        except Unavailable:
            claim.close()
            shutil.rmtree(folder, ignore_errors=True)
            raise
        child.send(b"", close=True)
        patience = self._patience.setdefault(launch.model, Patience())  # It outlives a restart after a hang.
        endpoint = Endpoint(
            f"http://{LOOPBACK}:{port}", local=True, key=launch.key, patience=patience, access=launch.access
        )
        endpoint.start = os.urandom(4).hex()
        if job.bench.echo:  # With a real model, a healthy server may wait long for a GPU.
            endpoint.idleness = Idleness(lambda: cpu_seconds(child.processes()))
        return Running(launch, child, endpoint, int(port), claim, folder, env)


def _answers(running: Running, job: Job) -> bool:
    while job.remaining_s and not running.child.wait(_POLL_S):
        response = running.endpoint.exchange(running.launch.health, None, min(5, job.remaining_s))
        if not response.broken or (running.launch.any_answer and (response.status or 500) < 500):
            # Some list their models while they still load them.
            asks_more = running.launch.health != _HEALTH
            if not (asks_more and running.endpoint.exchange(_HEALTH, None, 5).status == 503):
                return True
    return False


def _claim_on_a_port() -> socket.socket:
    """A free TCP port, whose number we hold in UDP so that no other job chooses it before the server binds.

    Two servers that set SO_REUSEPORT could both listen on it, and would get each other's requests.
    """
    while True:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind(probe.getsockname())
                return claim
            except OSError as error:
                claim.close()
                if error.errno != errno.EADDRINUSE:
                    raise


def _port_was_taken(completed: Completed) -> bool:
    said = (completed.stdout + completed.stderr).lower()
    return b"address already in use" in said or b"couldn't bind" in said


def _text(streams: tuple[bytes, bytes]) -> str:
    return b"".join(streams).decode(errors="replace")
