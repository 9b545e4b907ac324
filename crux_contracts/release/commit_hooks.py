"""Which projects the pre-commit hooks look at. pre-commit runs every hook at the top of the repository."""

from collections.abc import Sequence
from pathlib import Path

from crux_contracts.project import paths
from crux_contracts.project.tree import FolderTree, has_config
from crux_contracts.system import git
from crux_contracts.system.git import Repository

_OWN = {*paths.CONFIGS, paths.CONTRACTS, paths.EVIDENCE}


def project_folders(top: Path) -> list[Path]:
    """Each folder with a crux.yaml, as seen from `top`. One inside another is taken for a sample.

    aprender's layout has no such file, so `top` also counts if it has manifests, or if nothing else does.
    """
    tree, here = FolderTree(top), Path()
    repository = None if has_config(tree) else Repository.find(top)
    if repository is None:
        return [here]
    listed = git.split(repository.read("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    names = [name.removeprefix(repository.prefix) for name in listed if name.startswith(repository.prefix)]
    configs = [name for name in names if name.rpartition("/")[2] in paths.CONFIGS and tree.exists(name)]
    found = {Path(name).parent for name in configs}
    outermost = sorted(folder for folder in found if found.isdisjoint(folder.parents))
    return [here, *outermost] if not outermost or tree.exists(paths.CORRESPONDENCE) else outermost


def documents_by_project(folders: Sequence[Path], files: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each file as seen from its project. A `contracts/` that belongs to no project is left alone."""
    found: dict[Path, list[Path]] = {}
    for file in files:
        if folder := next((one for one in file.parents if one in folders), None):
            inside = file.relative_to(folder)
            if inside.parts[0] in _OWN or not _OWN.intersection(inside.parts):
                found.setdefault(folder, []).append(inside)
    return found
