"""Find an engine's program and run it once, as a child that is kept apart from the user's things."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from crux_contracts.engines.device import NO_GPU, Placement, settle_device
from crux_contracts.engines.environment import child_environment, variable
from crux_contracts.engines.job import Job, amended
from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.model.adapters import APR_OVERRIDE
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.version_lines import version_line
from crux_contracts.system.gpu import CAN_HIDE, GpuWatch
from crux_contracts.system.memory import follow
from crux_contracts.system.process import CannotStart, Child, Completed

_ASK_TIMEOUT_S = 120


class Launcher:
    """`default` names the program where neither `command` nor `CRUX_<NAME>_BIN` does."""

    def __init__(self, setup: Setup, default: str) -> None:
        self.setup = setup
        self._configured = setup.settings.command or [default]

    @property
    def search_path(self) -> str:
        return self.setup.environ.get("PATH", os.defpath)

    def words(self) -> list[str]:
        """The program and its fixed arguments, with absolute paths, as children start in scratch folders."""
        first, *rest = self._configured
        return [self._program(first), *map(self._argument, rest)]

    def files(self) -> list[Path]:
        """The files that the command names. Our own interpreter counts only if there is no other."""
        files = [Path(word) for word in self.words() if Path(word).is_absolute() and _is_file(Path(word))]
        return [file for file in files if str(file) != sys.executable] or files

    def start(
        self,
        command: Sequence[str],
        folder: Path,
        placement: Placement,
        *,
        env: Mapping[str, str] = {},
        terminal: bool = False,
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
            child = Child(command, cwd=typed_in or folder, env=whole, terminal=terminal, no_daemons=True)
        except CannotStart as error:
            raise Unavailable(error.message) from error
        follow(child)
        return child

    def watch(self, child: Child) -> GpuWatch:
        return GpuWatch(child.group, {"PATH": self.search_path})

    def observe(
        self, command: Sequence[str], job: Job, *, stdin: str = "", env: Mapping[str, str] = {}
    ) -> Observation:
        """Run to the end in the cell's scratch folder. Reading an answer out of it is the caller's part."""
        with self.start(command, job.bench.scratch, job.placement, env=env) as child:
            with self.watch(child) as watch:
                child.send(stdin.encode(), close=True)
                completed = child.finish(job.remaining_s)
            return placed(observed(command, completed), job, watch.seen)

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

    def _program(self, word: str) -> str:
        name = variable(self.setup.name, "BIN")
        if not self.setup.as_typed_in and (chosen := self.setup.environ.get(name)):
            path = Path(chosen).absolute()
            found = shutil.which(
                str(path / Path(word).name) if path.is_dir() else chosen, path=self.search_path
            )
            missing = f"{name} does not lead to a program"
        elif word == "{python}":
            return sys.executable
        elif os.sep in word:
            found = shutil.which(str(self.setup.root.absolute() / word))
            missing = f"{word} is not an executable file; build it, or set {name}"
        else:
            found = shutil.which(word, path=self.search_path)
            missing = f"{word} is not on the PATH; install it, or set {name}"
        if found is None:
            raise Unavailable(missing)
        return str(Path(found).absolute())

    def _argument(self, word: str) -> str:
        if word == "{python}":
            return sys.executable
        path = self.setup.root / word
        return os.path.abspath(path) if _is_file(path) else word  # noqa: PTH100 - apr refuses a path with `..`


def observed(command: Sequence[str], completed: Completed) -> Observation:
    return Observation(
        command=list(command),
        status=completed.status,
        exceeded=completed.exceeded,
        stdout=completed.stdout.decode(errors="replace"),
        stderr=completed.stderr.decode(errors="replace"),
    )


def placed(seen: Observation, job: Job, by_driver: str | None) -> Observation:
    return amended(seen, device=settle_device(job.placement, seen.device, by_driver))


def with_device(seen: Observation, job: Job, said: Device | None) -> Observation:
    """Weigh what the engine itself said against what is already known."""
    by_driver = (
        seen.device.detail
        if seen.device and (seen.device.known_by == "driver" or seen.device.confirmed)
        else None
    )
    return amended(seen, device=settle_device(job.placement, said, by_driver))


def ending(completed: Completed) -> str:
    if completed.exceeded:
        return f"passed its {completed.exceeded} limit"
    return f"ended with status {completed.status}"


def last_lines(output: str) -> str:
    return (
        " | ".join([line for line in output.splitlines() if line.strip()][-3:])[-400:] or "it printed nothing"
    )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # an argument can be longer than any file name
        return False
