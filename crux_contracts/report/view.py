"""What a format needs besides the report itself."""

from typing import NamedTuple

from crux_contracts.project.tree import Tree


class View(NamedTuple):
    """`command` is the one that made the report, such as `gate`. `tree` supplies source lines."""

    command: str = ""
    tree: Tree | None = None
    color: bool = False
    width: int = 100

    @property
    def lists_cells(self) -> bool:
        return self.command in ("judge", "plan")

    @property
    def shows_matrix(self) -> bool:
        return self.command in ("gate", "plan")
