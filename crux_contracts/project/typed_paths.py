"""Files by the paths that a user typed, wherever they lie. For commands that need no project."""

import os
from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.project.files import Files
from crux_contracts.project.tree import FolderTree


class TypedPaths:
    def exists(self, path: str) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 - Path.is_file can raise

    def read(self, path: str) -> bytes:
        file = Path(os.path.realpath(path))
        return FolderTree(file.parent).read(file.name)

    def files(self, folder: str = "") -> list[str]:
        return [(Path(folder) / name).as_posix() for name in FolderTree(Path(folder)).files()]


def typed_files(*required: str) -> Files:
    """Raises `CannotJudge` if one of `required` is no file."""
    tree = TypedPaths()
    for path in required:
        if not tree.exists(path):
            raise CannotJudge(f"there is no file {path}")
    return Files(tree)
