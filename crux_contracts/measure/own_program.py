"""Finds the subject's program in the repository that `init` is run in."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from crux_contracts.engines.environment import variable
from crux_contracts.system.git import Repository

# Where programs are kept or built. An optimised build comes before a debug one.
_PLACES = (
    *(".", "bin", "build", "build/bin", "target/release", "dist", "out", "zig-out/bin", "bazel-bin"),
    *(".venv/bin", "venv/bin", "scripts", "src", "target/debug"),
)
_PROGRAM_OF = {"llama.cpp": "llama-cli"}


def top_of(folder: Path) -> Path:
    """The top of the checkout that holds `folder`, which need not exist yet. Without one, `folder`."""
    folder = folder.resolve()
    repository = Repository.find(next(one for one in (folder, *folder.parents) if one.is_dir()))
    return (repository and repository.work_tree) or folder


def own_command(folder: Path, subject: str) -> list[str] | None:
    """`subject.command`, if the program is in this repository.

    A build that lies here comes before one on the PATH, which may be the last release.
    """
    folder, top, name = folder.resolve(), top_of(folder), _PROGRAM_OF.get(subject, subject)
    if chosen := os.environ.get(variable(subject, "BIN")):
        return _if_inside(folder, top, str(Path(chosen, name)) if Path(chosen).is_dir() else chosen)
    files = list(_candidates(folder, top, name))
    if program := next((file for file in files if os.access(file, os.X_OK)), None):
        return [seen_from(folder, program)]
    if shutil.which(name):
        return _if_inside(folder, top, name)
    if script := next((file for file in files if file.suffix == ".py"), None):
        python = next((one for one in _candidates(folder, top, "python") if os.access(one, os.X_OK)), None)
        return [seen_from(folder, python) if python else "{python}", seen_from(folder, script)]
    return None


def seen_from(folder: Path, file: Path) -> str:
    """With a `/` in it, so that it is not looked for on the PATH."""
    relative = os.path.relpath(file.absolute(), folder.resolve())
    return relative if os.sep in relative else f".{os.sep}{relative}"


def _candidates(folder: Path, top: Path, name: str) -> Iterator[Path]:
    for base in (one for one in (folder, *folder.parents) if one.is_relative_to(top)):
        for place in _PLACES:
            files = (base / place / f"{name}{ending}" for ending in ("", ".py", ".sh"))
            yield from filter(Path.is_file, files)


def _if_inside(folder: Path, top: Path, program: str) -> list[str] | None:
    """The program may be in the repository, or be a link that leads there."""
    if (found := shutil.which(program)) is None:
        return None
    spellings = (Path(found).parent.resolve() / Path(found).name, Path(found).resolve())
    return next(([seen_from(folder, file)] for file in spellings if file.is_relative_to(top)), None)
