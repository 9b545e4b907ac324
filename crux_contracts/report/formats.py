"""One report, in the format asked for. A format is the module of that name, with a `render` function."""

import os
import posixpath
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from crux_contracts.findings import Report
from crux_contracts.project.tree import FolderTree, Tree

if TYPE_CHECKING:
    from crux_contracts.report.detail import Describe


class View(NamedTuple):
    """`command` is the one that made the report, such as `gate`. `tree` supplies source lines.

    `folder` is where the project lies in its repository, since a code host knows files by that path.
    """

    command: str = ""
    tree: Tree | None = None
    color: bool = False
    width: int = 100
    folder: str = ""
    describe: "Describe | None" = None

    def repository_path(self, file: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, file))

    @property
    def lists_cells(self) -> bool:
        return self.command in ("check", "fuzz", "judge", "plan")

    @property
    def shows_matrix(self) -> bool:
        return self.command in ("gate", "plan")


def render(
    report: Report,
    format: str,
    *,
    tree: Tree | None = None,
    color: bool = False,
    width: int = 100,
    command: str = "",
    describe: "Describe | None" = None,
) -> str:
    """The whole output, with its final newline."""
    module = import_module(f"crux_contracts.report.{format}")
    output: str = module.render(report, View(command, tree, color, width, _folder(tree), describe))
    return output


def _folder(tree: Tree | None) -> str:
    if not isinstance(tree, FolderTree):
        return ""
    top = next(
        (path for path in (tree.root, *tree.root.parents) if os.path.lexists(path / ".git")), tree.root
    )
    return tree.root.relative_to(top).as_posix()
