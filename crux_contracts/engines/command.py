"""The `command` cells of every engine that has a command line."""

import fcntl
import os
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from crux_contracts.documents.model_layout import whole_model
from crux_contracts.engines.arguments import filled, offline_switch
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.written import sizes_in, truncated_gguf, unwritten
from crux_contracts.model.config import EngineSettings, Subject
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request
from crux_contracts.system.network import find_isolation

_FICLONE = 0x40049409
_MOCK_HUB = Path(__file__).parents[1] / "checks/jobs/mock_hub.py"


class CommandsOnly:
    """An engine for `command` cells alone, which loads far quicker than one that can drive a server."""

    def __init__(self, setup: Setup, default: str) -> None:
        self._launcher = Launcher(setup, default)

    def programs(self) -> list[Path]:
        return self._launcher.files()

    def version(self) -> str:
        return self._launcher.version("--version")

    def observe(self, request: Request, bench: Bench) -> Observation:
        return observe_command(self._launcher, self._launcher.words(), Job(request, bench))

    def release(self) -> None:
        """Nothing stays running."""


def observe_command(
    launcher: Launcher, program: Sequence[str], job: Job, env: Mapping[str, str] = {}
) -> Observation:
    """Run a whole command line with no network, on a private copy of the model."""
    isolation = find_isolation(launcher.search_path)
    if isolation is None and not _is_probe(job.request.arguments, launcher.setup.settings):
        raise Unavailable(
            "this cell runs a verb for real, and neither bwrap nor unshare can cut it off from the network "
            "here; install bubblewrap and allow user namespaces"
        )
    model = private_copy(job)
    arguments = filled(job, model)
    offline = () if job.request.with_hub else launcher.setup.offline
    command = [*program, *offline_switch(offline, arguments), *arguments]
    if isolation is None:
        return launcher.observe(command, job, env=env)
    scratch = job.bench.scratch
    before = sizes_in(scratch)
    originals = [file.resolve() for file in whole_model(job.model)] if model else []
    hub = [sys.executable, "-I", str(_MOCK_HUB), str(scratch)] if job.request.with_hub else []
    started = time.monotonic()
    seen = launcher.observe(isolation.around([*hub, *command], originals), job, env=env)
    seconds = round(time.monotonic() - started, 3)
    seen = seen.but(command=command, status=isolation.status(seen.status or 0), seconds=seconds)
    if seen.status or seen.exceeded or seen.fault:
        return seen
    after = sizes_in(scratch)
    absent = unwritten(job.request.arguments, scratch, after)
    return seen.but(fault=truncated_gguf(scratch, before, after), unwritten=absent or None)


def _is_probe(arguments: list[str], settings: EngineSettings) -> bool:
    """Whether the command only asks for help or the version, or is one that the project declares safe."""
    if arguments[-1:] == ["--help"] or arguments == ["--version"]:
        return True
    if not isinstance(settings, Subject):
        return False
    declared = [[*verb.split(), *safe] for verb, safe in settings.probes.items()]
    return arguments in (settings.surface, *declared)


def private_copy(job: Job) -> Path | None:
    """Of the model, if the command takes it. All the runs of a cell share one."""
    if not any("{model}" in word for word in job.request.arguments):
        return None
    model, scratch = job.model, job.bench.scratch
    try:
        for file in whole_model(model):
            if not os.path.lexists(copy := scratch / file.relative_to(model.parent)):
                _copy(file, copy)
    except OSError as error:
        raise Unavailable(f"cannot make a private copy of {model.name}: {error.strerror}") from error
    return scratch / model.name


def _copy(file: Path, copy: Path) -> None:
    """A reflink where the file system has them, else a copy. A link would let a write reach the original."""
    copy.parent.mkdir(exist_ok=True)
    try:
        with file.open("rb") as original, copy.open("wb") as clone:
            fcntl.ioctl(clone, _FICLONE, original.fileno())
    except OSError:
        shutil.copyfile(file, copy)
