"""`validate PATH...`: the named documents, each by itself."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from crux_contracts.check.file import check_file
from crux_contracts.documents.reader import DOCUMENT_SUFFIXES
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report
from crux_contracts.model.formats import Format, recognise
from crux_contracts.project.files import Conventions, Files
from crux_contracts.project.tree import FolderTree, has_config


def documents_below(files: Files, folder: str) -> list[str]:
    names = map(PurePosixPath, files.tree.files(folder))
    return [str(name) for name in names if name.suffix.lower() in DOCUMENT_SUFFIXES and name.name[0] != "."]


def check_paths(root: Path, paths: Sequence[Path], conventions_of: Callable[[Path], Conventions]) -> Report:
    """A folder stands for the documents below it. Each is read in the nearest project that holds it."""
    root = root.resolve()
    by_base: dict[Path, Files] = {}
    found: dict[Path, list[Finding]] = {}
    checked: set[tuple[Path, str]] = set()
    for base, relative in _placed(root, paths):
        if base not in by_base:
            by_base[base] = Files(FolderTree(base), conventions_of(base))
        files = by_base[base]
        is_folder = (base / relative).is_dir()
        for name in documents_below(files, relative) if is_folder else [relative]:
            found.setdefault(base, []).extend(check_file(files, name, named=not is_folder))
            if not is_folder or any(isinstance(recognise(one), Format) for one in files.documents(name)[:1]):
                checked.add((base, name))
    findings = [
        finding if base == root else _moved(finding, os.path.relpath(base, root))
        for base, files in by_base.items()
        for finding in dict.fromkeys([*files.findings, *found.get(base, [])])
    ]
    if not checked and not findings:
        raise CannotJudge("nothing to check: no document of a known format is there")
    return Report(findings, details={"documents": len(checked)}, notes=[f"documents checked: {len(checked)}"])


def _placed(root: Path, paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    for path in paths:
        target = root / path
        if not os.path.lexists(target):
            raise CannotJudge(f"there is no file or folder {path}")
        target = target.resolve() if target.is_dir() else target.parent.resolve() / target.name
        folder = target if target.is_dir() else target.parent
        project = next((one for one in (folder, *folder.parents) if has_config(FolderTree(one))), None)
        if target.is_relative_to(root):
            base = project if project and project.is_relative_to(root) else root
        else:
            base = project or folder
        yield base, target.relative_to(base).as_posix()


def _moved(finding: Finding, folder: str) -> Finding:
    if finding.location is None:
        return finding
    return replace(finding, location=finding.location._replace(file=f"{folder}/{finding.location.file}"))
