"""`derive`: bring the manifests and the generated blocks up to date, or say how they are behind."""

from pathlib import Path

from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.gate.manifests import block_manifests, unwritten
from crux_contracts.manifests.correspondence import answers_to_do
from crux_contracts.manifests.derivation import Manifests
from crux_contracts.manifests.manifest import Manifest
from crux_contracts.manifests.surface import snapshot_manifest
from crux_contracts.measure.project_file import write_inside
from crux_contracts.measure.surface import find_surface
from crux_contracts.model.listing import first_few
from crux_contracts.project.files import NATIVE, Conventions
from crux_contracts.project.project import Project, open_project
from crux_contracts.project.tree import FolderTree

_DONE = {"missing": "added", "extra": "removed", "changed": "updated"}


def derive(
    root: Path,
    conventions: Conventions = NATIVE,
    *,
    check: bool = False,
    surface_file: Path | None = None,
    require_live: bool = False,
) -> Report:
    """Nothing is written unless every input is well formed, and each file is replaced whole or not at all."""
    project = open_project(FolderTree(root), conventions=conventions)
    if project.config_is_malformed:
        return Report(project.reading_findings)
    found = find_surface(root, project, surface_file, check=check, require_live=require_live)
    source = Manifests(project.files)
    manifests = []
    if found.surface and found.printed:
        manifests.append(snapshot_manifest(project.files, found.surface, found.printed))
    manifests += [*(source.of_surface(found.surface) if found.surface else []), *source.of_documents()]
    findings = [*found.findings, *project.reading_findings]
    if has_errors(findings):
        return _report([*findings, *(unwritten(manifests) if check else [])], manifests if check else [], [])
    if check:
        manifests += block_manifests(project, source)
        findings += [*project.reading_findings, *unwritten(manifests), *source.idle_rules]
        return _report(findings, manifests, [])
    return _write_all(root, conventions, manifests, findings + source.idle_rules)


def _write_all(
    root: Path, conventions: Conventions, manifests: list[Manifest], findings: list[Finding]
) -> Report:
    written = _write(root, manifests)
    project, source = _reopen(root, conventions)
    blocks = block_manifests(project, source)
    findings += [*project.reading_findings, *source.idle_rules]
    findings += answers_to_do(project.correspondence) if project.correspondence else []
    if changed := _write(root, blocks):
        # A block that grew or shrank has moved the citations below it.
        written += changed + _write(root, _reopen(root, conventions)[1].of_documents())
    manifests += blocks
    findings += [finding for manifest in manifests for finding in (*manifest.faults, *manifest.if_written)]
    return _report(findings, manifests, list(dict.fromkeys(written)))


def _reopen(root: Path, conventions: Conventions) -> tuple[Project, Manifests]:
    project = open_project(FolderTree(root), conventions=conventions)
    return project, Manifests(project.files)


def _write(root: Path, manifests: list[Manifest]) -> list[str]:
    contents = {manifest.path: manifest.content() for manifest in manifests}
    return [path for path, content in contents.items() if write_inside(root, path, content)]


def _report(findings: list[Finding], manifests: list[Manifest], written: list[str]) -> Report:
    changes = [
        {"file": manifest.path, "kind": change.kind, "name": change.name, "message": change.message}
        for manifest in manifests
        for change in manifest.changes
    ]
    notes = [f"wrote {path}{_summary(path, changes)}" for path in written]
    if not (written or changes) and not has_errors(findings):
        notes = ["The manifests are up to date."]
    return Report(
        list(dict.fromkeys(findings)), details={"changes": changes, "written": written}, notes=notes
    )


def _summary(path: str, changes: list[dict[str, str]]) -> str:
    names: dict[str, dict[str, None]] = {kind: {} for kind in _DONE}
    for change in changes:
        if change["file"] == path != change["name"]:
            names[change["kind"]][change["name"]] = None
    parts = [f"{_DONE[kind]} {first_few(list(found))}" for kind, found in names.items() if found]
    return ": " + "; ".join(parts) if parts else ""
