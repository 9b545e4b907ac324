"""The surface to derive from: a file that is named, else the live subject, else the snapshot."""

from pathlib import Path
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.limits import MAX_FILE_BYTES
from crux_contracts.manifests.manifest import absent
from crux_contracts.manifests.surface import snapshot_path, unsound
from crux_contracts.model.config import Subject
from crux_contracts.model.parse import Loaded, parse_content
from crux_contracts.model.surface import Surface
from crux_contracts.project.project import Project
from crux_contracts.project.tree import refuse_oversize


class FoundSurface(NamedTuple):
    """`printed` is what `surface` was read from, unless that was the snapshot.

    There is no `surface` if it is malformed, or if the subject has none.
    """

    surface: Loaded[Surface] | None
    printed: bytes | None
    findings: list[Finding]


def subject_of(project: Project) -> Subject:
    return project.config.value.subject if project.config else project.files.conventions.subject()


def find_surface(
    root: Path, project: Project, file: Path | None, *, check: bool, require_live: bool
) -> FoundSurface:
    if file and require_live:
        raise CannotJudge("--require-live runs the subject, so it cannot go with --surface")
    if file:
        return _parsed(str(file), _read(file))
    subject = subject_of(project)
    if subject.surface is None:
        if require_live:
            raise CannotJudge(f"{subject.name} has no surface command", "Set `subject.surface` in crux.yaml.")
        return _snapshot(project, [])
    from crux_contracts.engines.protocol import Unavailable

    try:
        return _live(root, subject)
    except Unavailable as error:
        why = f"{subject.name} is not installed here: {error}"
    path = snapshot_path(project.files)
    if require_live:
        raise CannotJudge(why, "Install it, or leave out --require-live to use the snapshot.")
    if project.files.tree.exists(path):
        message = f"the snapshot was used, because {why}"
        return _snapshot(project, [Finding("surface-not-live", message, Location(path), "warning")])
    if check and project.files.conventions.is_whole:
        return FoundSurface(None, None, [absent(path).finding])
    raise CannotJudge(
        f"there is no snapshot of the surface, and {why}", "Name a surface with --surface FILE."
    )


def _live(root: Path, subject: Subject) -> FoundSurface:
    from crux_contracts.measure.subject import open_subject

    with open_subject(root, subject, commands_only=True) as live:
        found = _parsed("surface.json", live.surface_bytes() or b"")
    if found.surface is None:
        line, first = " ".join([subject.name, *(subject.surface or [])]), found.findings[0]
        where = f" (line {first.location.line} of its output)" if first.location else ""
        raise CannotJudge(f"`{line}` printed no usable surface: {first.message}{where}")
    return found


def _snapshot(project: Project, warnings: list[Finding]) -> FoundSurface:
    loaded = project.files.load(snapshot_path(project.files), Surface)
    faults = unsound(loaded) if loaded else []
    return FoundSurface(None if faults else loaded, None, warnings + faults)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CannotJudge(f"cannot read {file}: {error.strerror}") from error
    refuse_oversize(str(file), len(content))
    return content


def _parsed(name: str, printed: bytes) -> FoundSurface:
    """The snapshot will be JSON, so a pipe or a file of any name is read as that."""
    file = name if name.lower().endswith(".json") else f"{name}.json"
    loaded, findings = parse_content(file, printed, Surface)
    findings = unsound(loaded) if loaded else findings
    return FoundSurface(None if findings else loaded, printed, findings)
