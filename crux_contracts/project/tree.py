"""A project's files, read-only. Checks see nothing else, so a folder and a commit are judged alike."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, Protocol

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
        raise UnreadableFile(
            f"{path} has {size} bytes, over the file size limit of {MAX_FILE_BYTES}",
            "Split the file, or make it smaller. If it is no document, move it elsewhere.",
        )


class FolderTree:
    """The files below a folder. No path leads out of it, by `..` or by a link."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def exists(self, path: str) -> bool:
        file = self.root / path
        return os.path.lexists(file) and not os.path.isdir(file)  # noqa: PTH112 - Path.is_dir can raise

    def read(self, path: str) -> bytes:
        with self.opener(path)() as stream:
            try:
                refuse_oversize(path, os.fstat(stream.fileno()).st_size)
                return stream.read()
            except OSError as error:
                raise _unreadable(path, error) from error

    def opener(self, path: str) -> Callable[[], BinaryIO]:
        """Opens a file of whatever size, as often as it is called. Links are followed only the first time."""

        @cache
        def real() -> Path:
            file = (self.root / path).resolve()
            if not file.is_relative_to(self.root):
                raise UnreadableFile(f"{path} leads outside the project")
            if not file.is_file():
                raise UnreadableFile(f"{path} is not a regular file")
            return file

        def opened() -> BinaryIO:
            try:
                return real().open("rb", buffering=1 << 16)
            except (OSError, RuntimeError, ValueError) as error:
                raise _unreadable(path, error) from error

        return opened

    def files(self, folder: str = "") -> list[str]:
        return list(self.walk(folder))

    def walk(self, folder: str, without: str | None = None) -> Iterator[str]:
        """As `files`, with one folder in memory at a time. Folders called `without` are not entered."""
        base = Path(folder).as_posix()
        ahead = ["" if base == "." else f"{base}/"]
        while ahead:
            path = ahead.pop()
            if path and not path.endswith("/"):
                yield path
                continue
            with suppress(OSError), os.scandir(self.root / path) as entries:
                # A linked folder is listed as a file, so that what it hides is refused and not overlooked.
                names = [one.name + "/" * one.is_dir(follow_symlinks=False) for one in entries]
                left_out = (".git/", f"{without}/" if without else "")
                ahead += [path + name for name in sorted(names, reverse=True) if name not in left_out]


def _unreadable(path: str, error: Exception) -> UnreadableFile:
    return UnreadableFile(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}")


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
