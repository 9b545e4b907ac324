"""Each file by itself, recognised by its content and held to its format's rules."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from crux_contracts.documents.document import Document
from crux_contracts.documents.reader import DOCUMENT_SUFFIXES
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location, Report
from crux_contracts.gate.machine_paths import machine_paths, machine_paths_in_receipts
from crux_contracts.model.formats import Format, recognise, resembles_a_format
from crux_contracts.model.parse import Loaded
from crux_contracts.project import paths
from crux_contracts.project.files import Conventions, Files
from crux_contracts.project.receipt_file import ReceiptFile
from crux_contracts.project.streams import openers, walk
from crux_contracts.project.tree import FolderTree, has_config

if TYPE_CHECKING:  # aprender's layout needs neither, and nor does `validate PATH`.
    from crux_contracts.model.readiness import Readiness
    from crux_contracts.project.project import Project

_CONVENTIONAL = {value for name, value in vars(paths).items() if name.isupper()}
_WRITTEN_AS_PROSE = ("contract", "prompts", "upstream-crux-prompts", "own-shapes")


def check_file(files: Files, path: str, *, gate: bool = False, named: bool = True) -> list[Finding]:
    """What the format's rules find. Faults of syntax and structure gather in `files.findings`, once.

    A file that was `named` must be in a known format. One met while walking a folder may be in none,
    unless its path or its `schema` shows that it was meant to be.
    """
    if path.lower().endswith(".ttl"):
        from crux_contracts.gate.user_rules.shapes import vet_shapes

        return vet_shapes(files, path) if named else []
    if receipts := _as_receipts(files, path):
        deque(receipts.attempts(), maxlen=0)
        return machine_paths_in_receipts(receipts)
    documents = files.documents(path)
    if not documents:
        _use_aprender_id_for_repeated_key(files, path)
        return []
    # Of the lines of a JSONL file, the first that shows a format speaks for all.
    format = next((found for found in map(recognise, documents) if isinstance(found, Format)), None)
    if format is None:
        is_expected = (
            named or path.replace(".yml", ".yaml") in _CONVENTIONAL or resembles_a_format(documents[0])
        )
        return _without_format(documents[0]) if is_expected else []
    model = format.model()
    loaded = files.load_all(path, model)
    findings: list[Finding] = []
    if format.checker and loaded:
        check = format.rules().check
        findings += [finding for document in loaded for finding in check(document, files, gate=gate)]
    if format.name not in _WRITTEN_AS_PROSE:
        is_native = model.model_config.get("extra") == "forbid"
        findings += machine_paths(files, path, "error" if is_native else "warning")
    return findings


def _as_receipts(files: Files, path: str) -> ReceiptFile | None:
    """A file that starts with a receipt is read a line at a time, however large it is."""
    if not path.lower().endswith(".jsonl"):
        return None
    [(_, opener)] = openers(files.tree, [path])
    return ReceiptFile(path, opener, files.findings) if ReceiptFile(path, opener, []).first else None


def _without_format(document: Document) -> list[Finding]:
    if isinstance(document.data, dict) and "json-schema.org" in str(document.data.get("$schema")):
        from crux_contracts.gate.user_rules.schemas import vet_schema

        return vet_schema(document)
    unknown = recognise(document)
    return [unknown] if isinstance(unknown, Finding) else []


def _use_aprender_id_for_repeated_key(files: Files, path: str) -> None:
    """The reader stops at a repeated key, so here a contract can be known only by its text."""
    for index, finding in enumerate(files.findings):
        is_here = finding.rule == "key-duplicated" and finding.location and finding.location.file == path
        if is_here and b"\nmetadata:" in b"\n" + files.tree.read(path):
            files.findings[index] = replace(finding, rule="SCHEMA-020")


def documents_below(files: Files, folder: str) -> list[str]:
    return _documents(files.tree.files(folder))


def _documents(listed: Iterable[str]) -> list[str]:
    names = map(PurePosixPath, listed)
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
            if not is_folder or _as_receipts(files, name) or _has_a_format(files, name):
                checked.add((base, name))
    findings = [
        finding if base == root else _moved(finding, os.path.relpath(base, root))
        for base, files in by_base.items()
        for finding in dict.fromkeys([*files.findings, *found.get(base, [])])
    ]
    if not checked and not findings:
        raise CannotJudge("nothing to check: no document of a known format is there")
    return Report(findings, details={"documents": len(checked)}, notes=[f"documents checked: {len(checked)}"])


def _has_a_format(files: Files, path: str) -> bool:
    return any(isinstance(recognise(one), Format) for one in files.documents(path)[:1])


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


def check(readiness: "Loaded[Readiness]", files: Files, *, gate: bool) -> list[Finding]:
    from crux_contracts.model.check import read_checks

    profiles = readiness.value.profiles
    return [finding for name in profiles for finding in read_checks(readiness, name, files.tree)[1]]


def check_documents(project: "Project", *, gate: bool) -> Iterator[Finding]:
    """Reads every document of a project, but for its receipts and the inventories that were replaced."""
    files, evidence = project.files, project.evidence
    beside_receipts = _documents(walk(files.tree, paths.EVIDENCE, without=paths.BLOBS))
    for path in filter(
        None, [files.find(paths.CONFIG), *documents_below(files, paths.CONTRACTS), *beside_receipts]
    ):
        if not path.startswith(f"{paths.RECEIPTS}/") and path not in evidence.inventories[0].replaced:
            yield from check_file(files, path, gate=gate, named=False)
    yield from evidence.disagreements(gate=gate)
    for store, inventories in zip(evidence.stores, evidence.inventories, strict=True):
        for path in store.inventories:
            if path not in inventories.replaced:
                yield from check_file(store.files, path, gate=gate, named=False)
        for path in store.strays:
            yield Finding(
                "file-stray", f"{path} is among the receipts but is not one", Location(path), "warning"
            )


def check_receipts(project: "Project", *, gate: bool) -> Iterator[Finding]:
    """What reading them does not find by itself. The gate leaves past releases to `validate`."""
    evidence = project.evidence
    for store, release in zip(evidence.stores, evidence.releases(project.version or ""), strict=True):
        for file in release.files if gate else store.opened(store.receipt_files):
            yield from machine_paths_in_receipts(file)
