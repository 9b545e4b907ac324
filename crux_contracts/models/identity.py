"""What a tiny model's note records of the converter and the quantizer."""

import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.model.config import Source
from crux_contracts.model.tiny import Tool, Untracked
from crux_contracts.models.tool_files import ToolFiles
from crux_contracts.project.source import source_files
from crux_contracts.project.tiny_tools import WHOLE_SOURCE, command_digest, tracked_ids
from crux_contracts.project.tree import FolderTree, has_config
from crux_contracts.system import git
from crux_contracts.system.cache import cached_digest


class Identity(NamedTuple):
    tool: Tool
    untracked: Untracked


def identify_tool(command: Sequence[str], tree: FolderTree, *, tracks: bool = True) -> Identity:
    try:
        return _identify(command, tree, is_project=tracks and has_config(tree))
    except OSError as error:
        raise CannotJudge(f"cannot read {error.filename}: {error.strerror}") from error


def _identify(command: Sequence[str], tree: FolderTree, *, is_project: bool) -> Identity:
    found, root = ToolFiles(command, tree.root), tree.root
    # Of a link, git records only where it leads.
    names = {file: os.path.relpath(file, root) for one in found.files for file in (one, one.resolve())}
    include = sorted({WHOLE_SOURCE, *("../" * name.count("../") + WHOLE_SOURCE for name in names.values())})
    listing = source_files(tree, Source(include=include)) if is_project else {}
    units = {file: _tracked_unit(name, listing, names.values()) for file, name in names.items()}
    patterns = [_as_pattern(unit) for unit in units.values() if unit]
    # Behind `cargo run` or `make`, any of the source may be part of the tool.
    patterns += [WHOLE_SOURCE] * (found.is_hidden and is_project)
    untracked = Untracked(
        files={
            names[file] if is_project and file.is_relative_to(root) else str(file): cached_digest(file)
            for file in found.files
            if not (units[file] and units[file.resolve()])
        },
        on_path={name: cached_digest(file) for name, file in found.on_path.items()},
    )
    return Identity(Tool(command=command_digest(command), tracked=tracked_ids(tree, patterns)), untracked)


def _tracked_unit(name: str, listing: Mapping[str, str], loaded: Container[str]) -> str | None:
    """The file itself, or else the imported package or the submodule that holds it."""
    for folder in map(Path.as_posix, reversed(Path(name).parents[:-1])):
        is_package = f"{folder}/__init__.py" in loaded and name in listing
        if is_package or listing.get(folder, "").startswith(git.SUBMODULE):
            return folder
    return name if name in listing else None


def _as_pattern(path: str) -> str:
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in path)
