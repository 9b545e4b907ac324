"""Which models' servers may run at the same time as others, and how many. In doubt, one runs alone."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts.engines.environment import echo_environment, passed_names
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.engines.server import PORT
from crux_contracts.measure.gpu_lock import needs_gpu
from crux_contracts.measure.local_host import LocalHost
from crux_contracts.measure.machine import Task
from crux_contracts.measure.order import Round
from crux_contracts.project.command_files import ASSIGNMENT, SHELL
from crux_contracts.system.capacity import available_bytes, usable_cores
from crux_contracts.system.gpu import CAN_HIDE, gpu_backend

_WORTH_A_JOB = 100
"""Another process takes about as long to start as a third of this many cases take to run."""
_LEAST_BYTES = 1 << 30
"""For a job: our process, and a server whose context fills."""

_GIVEN_A_PORT = {"llama.cpp": "llama-server", "ollama": "ollama", "llamafile": "llamafile", "apr": "apr"}
"""The adapters that choose their server's port themselves, and the program that each starts."""
_KNOWN_PROGRAMS = {"llama-server", "ollama", "transformers"}
"""Two copies of one of these share nothing, and each keeps to the one thread that we ask for."""
_FIXED_PORT = re.compile(r"(?i)(?<![a-z])port[= ]+[1-9]|(?<!\S)-p +[1-9][0-9]*:")
_SHARED_PLACE = re.compile(r"(?i)(log.file|slot.save.path|lookup.cache.dynamic|(?<!\S)-lcd|--rpc)[= ]")
_THREADS = re.compile(r"(?:(?<!\S)-tb?d?|--threads(?:-batch)?(?:-draft)?|_THREADS)[= ]+(-?[0-9]+)")


class Sharing(NamedTuple):
    """At most `jobs` of the `rounds` may run at once. `why` says what keeps that from being more."""

    rounds: Sequence[Round]
    jobs: int
    why: str

    def within_memory(self, server_bytes: int) -> "Sharing":
        """While one server runs, and holds that much."""
        fitting = 1 + available_bytes() // max(_LEAST_BYTES, 2 * server_bytes)
        return self if fitting >= self.jobs else Sharing(self.rounds, fitting, "no more fit in memory")


def sharing_of(rounds: Sequence[Round], host: LocalHost, asked: int | None) -> Sharing:
    """Whoever has `asked` for a number of jobs answers for a command that we do not know."""
    if asked == 1 or len(rounds) < 2:
        return Sharing([], 1, "the cases of one model share one server")
    needs = _Needs(host, is_vouched_for=asked is not None)
    reasons = [next(filter(None, map(needs.why_alone, one.tasks)), None) for one in rounds]
    shared = [one for one, reason in zip(rounds, reasons, strict=True) if not reason]
    if len(shared) < 2:
        return Sharing([], 1, next(filter(None, reasons)))
    cores, sizes = usable_cores(), sorted(len(one.tasks) for one in shared)
    threads = max(needs.threads(task) or cores for one in shared for task in one.tasks)
    of_cores = f"the number of usable cores is {cores}"
    limits = (
        (asked or 1 + sum(sizes[:-1]) // _WORTH_A_JOB, "more would not be quicker"),
        (len(shared), f"only {len(shared)} models can run at once"),
        (max(cores // threads, 1), of_cores + (f", and a server takes {threads}" if threads > 1 else "")),
    )
    return Sharing(shared, *min(limits, key=lambda limit: limit[0]))


class _Needs:
    """What a task needs for itself. Thousands of tasks have one command, so each command is read once."""

    def __init__(self, host: LocalHost, *, is_vouched_for: bool) -> None:
        self._installed = host.installed
        self._is_vouched_for = is_vouched_for
        self._ours = {
            one.entry.sha256
            for one in host.models
            if (one.entry.echo or one.entry.encoder) and not one.entry.served
        }
        self._reasons: dict[tuple[str, ...], str | None] = {}
        self._threads: dict[tuple[str, ...], int] = {}

    def why_alone(self, task: Task) -> str | None:
        request = task.request
        if task.build is None:
            return f"we do not start the {task.engine}"
        if task.sampling or request.watch_memory or request.is_timed:
            return "time and memory are measured with nothing else running"
        if request.model not in self._ours:
            return "only the echo model and the tiny encoders run at once"
        if needs_gpu(request):
            return "the server may use the GPU"
        if request.action != "serve" or not request.exercise or request.arguments or task.reference:
            return "only the checks of a server run at once"
        if task.criteria is None:
            return "a plug-in's check may time the server"
        if (key := _start_of(task)) not in self._reasons:
            self._reasons[key] = self._why_only_one(self._installed.setup(task.engine), key[1:])
        return self._reasons[key]

    def threads(self, task: Task) -> int:
        """Of its server. 0 stands for all cores."""
        if (key := _start_of(task)) not in self._threads:
            self._threads[key] = _threads_of(self._installed.setup(task.engine), key[1:])
        return self._threads[key]

    def _why_only_one(self, setup: Setup, variant: Sequence[str]) -> str | None:
        settings, adapter = setup.settings, setup.settings.adapter_as(setup.name)
        typed = " ".join([*(settings.command or ()), *variant])
        if not (adapter in _GIVEN_A_PORT or (adapter == "openai" and PORT in typed)):
            return f"the adapter {adapter} may not be able to start two servers"
        if settings.gentle:
            return "a gentle run sends one request at a time"
        if _FIXED_PORT.search(typed):
            return "the command names a fixed port"
        if found := _SHARED_PLACE.search(typed):
            return f"the servers would share their {found[1].lstrip('-')}"
        try:
            command = Launcher(setup, _GIVEN_A_PORT.get(adapter, setup.name)).command
        except Unavailable as error:
            return str(error)
        if (setup.as_typed_in or not CAN_HIDE) and gpu_backend({**setup.environ, **command.variables}):
            return "the server may use the GPU"
        if not (self._is_vouched_for or _is_known(command.words, command.programs)):
            return "the command may keep state that two copies would share"
        return None


def _start_of(task: Task) -> tuple[str, ...]:
    return task.engine, *(task.request.variant or ())


def _threads_of(setup: Setup, variant: Sequence[str]) -> int:
    settings, passed = setup.settings, ["OMP_NUM_THREADS", *passed_names(setup.environ)]
    told = {name: value for name, value in setup.environ.items() if setup.as_typed_in or name in passed}
    told |= echo_environment(setup)
    by_flag = _THREADS.findall(" ".join(settings.command or ()))
    is_by_adapter = settings.threads and settings.adapter_as(setup.name) != "openai"
    if not (by_flag or is_by_adapter or "LLAMA_ARG_THREADS" in told):
        return 0
    words = [f"{name}={told.get(name)}" for name in ("LLAMA_ARG_THREADS", "OMP_NUM_THREADS")]
    counts = [settings.threads or 1, *map(int, [*by_flag, *_THREADS.findall(" ".join([*variant, *words]))])]
    return max(counts) if min(counts) > 0 else 0


def _is_known(words: Sequence[str], programs: Sequence[Path]) -> bool:
    """With no wrapper, such as `flock`, `taskset` or a shell script of the same name."""
    first = next((word for word in words if word != "env" and not ASSIGNMENT.match(word)), "")
    if not (programs and Path(first).name in _KNOWN_PROGRAMS and os.access(programs[0], os.R_OK)):
        return False
    with programs[0].open("rb") as program:
        line = program.readline(200).decode(errors="replace")
    return not (line.startswith("#!") and any(map(SHELL.fullmatch, re.split(r"[\s/]", line))))
