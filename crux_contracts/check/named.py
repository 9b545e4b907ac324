"""`validate PATH...`: the named documents, each by itself."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from crux_contracts.check.file import check_file
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report
from crux_contracts.model.formats import Format, recognise
from crux_contracts.project.files import Files
from crux_contracts.project.tree import FolderTree

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


def documents_below(files: Files, folder: str) -> list[str]:
    names = map(PurePosixPath, files.tree.files(folder))
    return [str(name) for name in names if name.suffix in _SUFFIXES and not name.name.startswith(".")]


def check_paths(root: Path, paths: Sequence[Path]) -> Report:
    """A folder stands for the documents below it. A path outside `root` is read from its own folder."""
    root = root.resolve()
    by_base: dict[Path, Files] = {}
    found: dict[Path, list[Finding]] = {}
    checked: set[tuple[Path, str]] = set()
    for base, relative in _placed(root, paths):
        files = by_base.setdefault(base, Files(FolderTree(base)))
        is_folder = (base / relative).is_dir()
        for name in documents_below(files, relative) if is_folder else [relative]:
            found.setdefault(base, []).extend(check_file(files, name, named=not is_folder))
            if any(isinstance(recognise(document), Format) for document in files.documents(name)[:1]):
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
        base = root if target.is_relative_to(root) else target if target.is_dir() else target.parent
        yield base, target.relative_to(base).as_posix()


def _moved(finding: Finding, folder: str) -> Finding:
    if finding.location is None:
        return finding
    return replace(finding, location=finding.location._replace(file=f"{folder}/{finding.location.file}"))
