"""Makes a release tag, and only through the gate."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from crux_contracts import __version__
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location, Report
from crux_contracts.gate.intended import spell_intended
from crux_contracts.project import paths
from crux_contracts.project.commit import CommitTree
from crux_contracts.project.history import GATE_TRAILER, names_version, rules_of
from crux_contracts.project.project import Project, open_project, open_receipts
from crux_contracts.project.source import is_litter, some
from crux_contracts.project.tree import FolderTree
from crux_contracts.release.gate import gate_tag
from crux_contracts.release.weakenings.compare import edited
from crux_contracts.system.git import Repository


def tag_release(
    root: Path, name: str | None = None, *, sign: bool = False, receipts: Path | None = None
) -> Report:
    """The tag goes on the very commit that was judged, even if HEAD moves meanwhile."""
    found = Repository.find(root)
    if found is None or found.commit("HEAD") is None:
        start = "git add -A && git commit"
        raise CannotJudge("there is no commit to tag", start if found else f"git init && {start}")
    head = CommitTree.open(root, "HEAD")
    repository, project = head.repository, open_project(head, open_receipts(receipts))
    if name is None and (dirt := _dirt(root, head, receipts)):  # The commit may lack the version.
        return Report(dirt, details={"tag": None, "tagged": False}, notes=["no tag was made"])
    name = _name_of(project) if name is None else name
    if not repository.is_tag_name(name):
        raise CannotJudge(f"git does not allow {name!r} as the name of a tag")
    if obstacles := [*_taken(head, project, name), *_dirt(root, head, receipts)]:
        return Report(obstacles, details={"tag": name, "tagged": False}, notes=["no tag was made"])
    report = gate_tag(project, name)
    tagged = report.verdict == "pass"
    if tagged:
        repository.make_tag(name, head.commit, _message(name, report), sign=sign)
    note = f"tagged {head.commit[:12]} as {name}" if tagged else "no tag was made"
    notes = [*report.notes, *([] if tagged else _ignored(root, head)), note]
    return replace(report, details={**report.details, "tagged": tagged}, notes=notes)


def _name_of(project: Project) -> str:
    """The one tag that the contract's patterns give for the version itself, and not for a candidate."""
    if project.config is None or project.readiness is None or project.version is None:
        raise CannotJudge("this commit has no project that gives a version", "Run `crux-contracts validate`.")
    version = project.version.removeprefix("v")
    patterns = (rule.pattern for rule in rules_of(project.readiness.value))
    starts = (re.fullmatch(r"([^*?[]*)(\[0-9\])?\*(\.\*)*", one) for one in patterns)
    names = {one[1] + version for one in starts if one and names_version(one[1] + version, version)}
    if len(names) != 1:
        raise CannotJudge(f"the contract's `tags` give no single name for {version}", "Give the tag's name.")
    return names.pop()


def _ignored(root: Path, head: CommitTree) -> list[str]:
    """Nothing is uncommitted by now, so what the commit lacks is what git ignores."""
    tree = FolderTree(root)
    there = (path for folder in (paths.CONTRACTS, paths.EVIDENCE) for path in tree.files(folder))
    lacking = [path for path in there if not (head.exists(path) or is_litter(path))]
    return [f"git ignores {some(lacking)}; commit them with `git add --force`"] if lacking else []


def _taken(head: CommitTree, project: Project, name: str) -> list[Finding]:
    bumps = project.config and project.config.value.subject.bump
    hint = (
        "Run `crux-contracts measure` for the next version, or choose one with its --version."
        if bumps
        else None
    )
    taken = [tag for tag in head.repository.tags() if tag.name == name]
    return [
        Finding("tag-exists", f"{name} is already a tag, of {tag.commit[:12]}", hint=hint) for tag in taken
    ]


def _dirt(root: Path, head: CommitTree, receipts: Path | None) -> list[Finding]:
    if head.repository.work_tree is None:
        return []
    folder = root.resolve()
    dirty = [
        path
        for path in edited(folder, head)
        if path in head.entries or not (receipts and (folder / path).is_relative_to(receipts.resolve()))
    ]
    return [Finding("tag-tree-dirty", f"not committed: {some(dirty)}", Location(dirty[0]))] if dirty else []


def _message(name: str, report: Report) -> str:
    """The last paragraph is made of git trailers, for `git tag --format='%(trailers)'`."""
    details: dict[str, Any] = dict(report.details)
    counts = report.counts
    trailers = [
        ("Crux-Profile", details["profile"]),
        ("Crux-Corroboration", details["corroboration"]),
        *([("Crux-Baseline", details["last_tag"])] if details.get("last_tag") else []),
        ("Crux-Cells-Owed", counts["cells_owed"]),
        ("Crux-Cells-Passed", counts["cells_passed"]),
        *([("Crux-Cells-Known-Failures", len(report.covered))] if report.known_failures else []),
        *(("Crux-Known-Failure", known) for known in report.known_failures),
        *(
            ("Crux-Intended-Change", spell_intended(one))
            for one in details["intended_changes"]
            if one["cells"]
        ),
        *([("Crux-Cells-Unconfirmed", details["unconfirmed_cells"])] if details["unconfirmed_cells"] else []),
        *(
            ("Crux-Not-Measured", f"{count} of {wider}")
            for wider, count in details["unmeasured_in_wider_profiles"].items()
        ),
        *(("Crux-Unproven", one.message) for one in report.findings if one.rule == "unproven"),
        ("Crux-Warnings", counts["warnings"]),
        *(("Crux-Weakening", f"{one['change']}: {one['reason']}") for one in details["weakenings"]),
        ("Crux-Evidence", f"sha256:{details['digests']['evidence']}"),
        (GATE_TRAILER, f"crux-contracts {__version__}"),
    ]
    lines = [f"{key}: {' '.join(str(value).split())}" for key, value in trailers]
    return "\n".join([f"Release {name}", "", *lines, ""])
