"""Find an engine's program and run it once, as a child that is kept apart from the user's things."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from crux_contracts.documents.model_layout import whole_model
from crux_contracts.engines.crashes import note_start
from crux_contracts.engines.device import NO_GPU, Placement, settle_device, weights_bytes
from crux_contracts.engines.environment import child_environment, variable
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.model.adapters import APR_OVERRIDE
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.version_lines import version_line
from crux_contracts.project.command_files import ASSIGNMENT, CommandFiles, read_command
from crux_contracts.system.credentials import expanded, remember, without_secrets
from crux_contracts.system.gpu import CAN_HIDE, GpuWatch, Listed, gpu_holder
from crux_contracts.system.memory import follow
from crux_contracts.system.process import CannotStart, Child, Completed

_ASK_TIMEOUT_S = 120


class Launcher:
    """`default` names the program where neither `command` nor `CRUX_<NAME>_BIN` does."""

    def __init__(self, setup: Setup, default: str) -> None:
        self.setup = setup
        self._configured = setup.settings.command or [default]
        remember(self._configured, setup.environ)

    @property
    def search_path(self) -> str:
        return self.setup.environ.get("PATH", os.defpath)

    @cached_property
    def command(self) -> CommandFiles:
        """With absolute paths, as children start in scratch folders. Raises `Unavailable`."""
        try:
            typed = [expanded(word, self.setup.environ) for word in self._configured]
        except KeyError as error:
            raise Unavailable(f"the command needs {error.args[0]}, which is not set") from None
        typed = ["env", *typed] if ASSIGNMENT.match(typed[0]) else typed
        folder = self.setup.as_typed_in or self.setup.root
        first = read_command(typed, folder, self.search_path)
        if (at := first.program_at) is not None:
            typed[at] = self._program(typed[at], next(iter(first.programs), None))
        typed = [sys.executable if word == "{python}" else word for word in typed]
        found = read_command(typed, folder, self.search_path)
        return replace(found, words=typed) if self.setup.as_typed_in else found

    def words(self) -> list[str]:
        """The program and its fixed arguments, after any wrapper such as `nice`."""
        return list(self.command.words)

    def files(self) -> list[Path]:
        """Those that the command names. Our interpreter or a wrapper counts only if there is no other."""
        vars(self).pop("command", None)  # A build may have added files.
        files = self.command.files
        own = [file for file in files if str(file) != sys.executable]
        return own or files or [Path(self._program(self.words()[0], None))]

    def start(
        self,
        command: Sequence[str],
        folder: Path,
        placement: Placement,
        *,
        env: Mapping[str, str] = {},
        terminal: bool = False,
        counts_writes: bool = False,
        rest_s: float = 0,
    ) -> Child:
        typed_in = self.setup.as_typed_in
        whole = {
            **(self.setup.environ if typed_in else child_environment(self.setup, folder, placement)),
            **env,
        }
        if whole.get(override := APR_OVERRIDE.variable):
            raise Unavailable(f"{override} would make its evidence invalid; take it out of CRUX_PASS_ENV")
        if placement.lane == "gpu" and placement.hides_gpus and not CAN_HIDE:
            raise Unavailable("the GPU cannot be hidden on this system")
        try:
            child = Child(
                command,
                cwd=typed_in or folder,
                env=whole,
                terminal=terminal,
                no_daemons=True,
                counts_writes=counts_writes,
                rest_s=rest_s,
            )
        except CannotStart as error:
            raise Unavailable(error.message) from error
        follow(child)
        note_start(self.setup.workspace, child)
        return child

    def listed(self, child: Child) -> Listed | None:
        return gpu_holder(child.group, {"PATH": self.search_path})

    def watch(self, child: Child) -> GpuWatch:
        return GpuWatch(child.group, {"PATH": self.search_path})

    def observe(
        self, command: Sequence[str], job: Job, *, stdin: str = "", env: Mapping[str, str] = {}
    ) -> Observation:
        """Run to the end in the cell's scratch folder. Reading an answer out of it is the caller's part."""
        counts = job.request.counts_writes
        with self.start(command, job.bench.scratch, job.placement, env=env, counts_writes=counts) as child:
            with self.watch(child) as watch:
                child.send(stdin.encode(), close=True)
                completed = child.finish(job.remaining_s)
            seen = placed(observed(command, completed), job, watch.seen)
            return seen.but(found={"writes": child.writes}) if counts else seen

    def ask(self, command: Sequence[str], *, env: Mapping[str, str] = {}) -> str:
        """The output of a command that needs no GPU and must succeed, such as `--version`."""
        with self.start(command, self.setup.workspace, NO_GPU, env=env) as child:
            child.send(b"", close=True)
            completed = child.finish(_ASK_TIMEOUT_S)
        output = (completed.stdout + b"\n" + completed.stderr).decode(errors="replace").strip()
        if completed.status != 0:
            shown = " ".join([Path(command[0]).name, *command[1:]])
            raise Unavailable(f"`{shown}` {ending(completed)}: {last_lines(output)}")
        return output

    def version(self, *arguments: str) -> str:
        if output := self.ask([*self.words(), *arguments]):
            return version_line(output, self.setup.name)
        raise Unavailable(f"{self.setup.name} printed nothing for `{' '.join(arguments)}`")

    def _program(self, word: str, found: Path | None) -> str:
        name = variable(self.setup.name, "BIN")
        if not self.setup.as_typed_in and (chosen := self.setup.environ.get(name)):
            path = Path(chosen).absolute()
            word = str(path / Path(word).name) if path.is_dir() else chosen
            found, missing = None, f"{name} does not lead to a program"
        elif word == "{python}":
            return sys.executable
        elif os.sep in word:
            missing = f"{word} is not an executable file; build it, or set {name}"
            word = str((self.setup.as_typed_in or self.setup.root).absolute() / word)
        else:
            missing = f"{word} is not on the PATH; install it, or set {name}"
        if (program := found or shutil.which(word, path=self.search_path)) is None:
            raise Unavailable(missing)
        return str(Path(program).absolute())


def observed(command: Sequence[str], completed: Completed) -> Observation:
    return Observation(
        command=list(command),
        status=completed.status,
        exceeded=completed.exceeded,
        stdout=completed.stdout.decode(errors="replace"),
        stderr=completed.stderr.decode(errors="replace"),
    )


def placed(seen: Observation, job: Job, listed: Listed | None, named: Sequence[Path] = ()) -> Observation:
    """`named` are the weights in the engine's command, for a cell that has no model file."""
    size = weights_bytes(whole_model(job.bench.model) if job.bench.model else named) if listed else None
    return seen.but(device=settle_device(job.placement, seen.device, listed, size))


def with_device(seen: Observation, job: Job, said: Device | None) -> Observation:
    """Weigh what the engine itself said against what is already known."""
    known = seen.device
    is_listed = known is not None and (known.known_by == "driver" or known.confirmed)
    return placed(seen.but(device=said), job, Listed(known.held_bytes) if known and is_listed else None)


def ending(completed: Completed) -> str:
    if completed.exceeded:
        return f"passed its {completed.exceeded} limit"
    return f"ended with status {completed.status}"


def last_lines(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()][-3:]
    return without_secrets(" | ".join(lines))[-400:] or "it printed nothing"
