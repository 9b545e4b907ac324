"""Writing a file of the project."""

from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.atomic import write_atomic


def write_inside(root: Path, path: str, content: bytes) -> bool:
    """Whether the file changed. It is replaced whole or not at all, and no link may lead out."""
    tree = FolderTree(root)
    if tree.exists(path) and tree.read(path) == content:
        return False
    file = (tree.root / path).resolve()
    if not file.is_relative_to(tree.root):
        raise CannotJudge(f"{path} leads outside the project, so it was not written")
    write_atomic(file, content)
    return True
