"""What a format needs besides the report itself."""

import posixpath
from typing import NamedTuple

from crux_contracts.project.tree import Tree


class View(NamedTuple):
    """`command` is the one that made the report, such as `gate`. `tree` supplies source lines.

    `folder` is where the project lies in its repository, since a code host knows files by that path.
    """

    command: str = ""
    tree: Tree | None = None
    color: bool = False
    width: int = 100
    folder: str = ""

    def repository_path(self, file: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, file))

    @property
    def lists_cells(self) -> bool:
        return self.command in ("judge", "plan")

    @property
    def shows_matrix(self) -> bool:
        return self.command in ("gate", "plan")
