"""A project's files, read-only. Checks see nothing else, so a folder and a commit are judged alike."""

import os
import re
from pathlib import Path
from typing import Protocol

from crux_contracts.errors import UnreadableFile
from crux_contracts.limits import MAX_FILE_BYTES
from crux_contracts.project import paths
from crux_contracts.system.patterns import matching


class Tree(Protocol):
    """Paths are relative and use `/`."""

    def exists(self, path: str) -> bool:
        """Whether there is a file at `path`, readable or not."""

    def read(self, path: str) -> bytes:
        """The file's bytes. Raises `UnreadableFile`."""

    def files(self, folder: str = "") -> list[str]:
        """Every file below `folder`, sorted. A missing folder is an empty one."""


def has_config(tree: Tree) -> bool:
    return any(map(tree.exists, paths.CONFIGS))


def refuse_oversize(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableFile(f"{path} has {size} bytes, over the file size limit of {MAX_FILE_BYTES}")


class FolderTree:
    """The files below a folder. No path leads out of it, by `..` or by a link."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def exists(self, path: str) -> bool:
        file = self.root / path
        return os.path.lexists(file) and not os.path.isdir(file)  # noqa: PTH112 - Path.is_dir can raise

    def read(self, path: str) -> bytes:
        try:
            file = (self.root / path).resolve()
            if not file.is_relative_to(self.root):
                raise UnreadableFile(f"{path} leads outside the project")
            if not file.is_file():
                raise UnreadableFile(f"{path} is not a regular file")
            refuse_oversize(path, file.stat().st_size)
            return file.read_bytes()
        except (OSError, RuntimeError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnreadableFile(f"{path} cannot be read: {reason}") from error

    def files(self, folder: str = "") -> list[str]:
        found = []
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if name != ".git"]
            base = Path(parent).relative_to(self.root)
            # A linked folder is listed as a file, so that what it hides is refused and not overlooked.
            links = [name for name in folders if Path(parent, name).is_symlink()]
            found += [(base / name).as_posix() for name in (*names, *links)]
        return sorted(found)


def files_matching(tree: Tree, pattern: str) -> list[str]:
    """The files that a glob matches.

    Only the folder that the pattern names is listed, for a checkout may hold a vast build folder.
    """
    pattern = pattern.removeprefix("./")
    fixed = re.split(r"[*?[]", pattern)[0]
    if fixed.startswith("/") or ".." in pattern.split("/"):
        return []
    if fixed == pattern and not pattern.endswith("/"):
        return [pattern] if tree.exists(pattern) else []
    return matching([pattern], tree.files(fixed.rpartition("/")[0]))


class TypedPaths:
    """Files by the paths that a user typed, wherever they lie. For commands that need no project."""

    def exists(self, path: str) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 - Path.is_file can raise

    def read(self, path: str) -> bytes:
        file = Path(os.path.realpath(path))
        return FolderTree(file.parent).read(file.name)

    def files(self, folder: str = "") -> list[str]:
        return [(Path(folder) / name).as_posix() for name in FolderTree(Path(folder)).files()]
