"""A project's bar, held against that of the previous release."""

from collections.abc import Iterator
from pathlib import Path

from crux_contracts.findings import Finding, Report
from crux_contracts.project.commit import CommitTree
from crux_contracts.project.project import Project, open_project
from crux_contracts.project.source import is_litter
from crux_contracts.project.tree import FolderTree
from crux_contracts.release.history import History, Previous
from crux_contracts.release.weakenings.compare import Weakened, uncompared, weakenings
from crux_contracts.release.weakenings.lowering import Bar
from crux_contracts.system.git import Repository, Tag
from crux_contracts.system.worktree import uncommitted


def edited(folder: Path, head: CommitTree) -> list[str]:
    """The project's files that are not as `head` has them."""
    return [path for path in uncommitted(folder, head.entries) if not is_litter(path)]


def against_previous(project: Project, tag: str | None) -> Report:
    tree, bar = project.files.tree, Bar.of(project)
    repository = tree.repository if isinstance(tree, CommitTree) else None
    if isinstance(tree, FolderTree):
        repository = Repository.find(tree.root)
    if bar is None or repository is None:
        return Report(details={"previous_releases": [], "weakenings": []})
    history = History(repository)
    previous = _previous(project, history)
    by_change: dict[str, Weakened] = {}
    unseen: list[Finding] = []
    for release in previous.releases:
        old = _at(history, release)
        direct = weakenings(old, bar, release.name, tag)
        unseen += uncompared(old, bar, release.name)
        for weakened in (*direct, *_slipped_in(history, release, bar)):
            if weakened.reason is None or weakened.change not in by_change:
                by_change[weakened.change] = weakened
    found = list(by_change.values())
    findings = [*(weakened.finding for weakened in found), *unseen]
    names = [release.name for release in previous.releases]
    if previous.hidden:
        message = "this shallow clone hides the previous release, so a lowered bar would go unseen"
        findings.append(Finding("history-shallow", message, severity="error" if tag else "warning"))
    if not names:
        notes = [] if previous.hidden else ["no earlier release tag to compare the bar with"]
    else:
        notes = [] if found or unseen else [f"the bar is no lower than at {' and '.join(names)}"]
    details = {"previous_releases": names, "weakenings": [weakened.data for weakened in found]}
    return Report(findings, details=details, notes=notes)


def _at(history: History, release: Tag) -> Project:
    return open_project(CommitTree(history.repository, release.commit))


def _previous(project: Project, history: History) -> Previous:
    tree = project.files.tree
    if isinstance(tree, CommitTree):
        return history.previous(tree.commit, project.version)
    head = history.repository.commit("HEAD")
    if head is None or not isinstance(tree, FolderTree):
        return Previous([])
    is_released = any(release.commit == head for release in history.releases)
    itself = is_released and bool(edited(tree.root, CommitTree(history.repository, head)))
    return history.previous(head, project.version, itself=itself)


def _slipped_in(history: History, release: Tag, bar: Bar) -> Iterator[Weakened]:
    """What tags made without the gate have lowered, unexplained, since the last one made with it.

    A plain `git tag` that a hook refused stays in the clone, and must not become the new bar there.
    """
    seen = {release}
    while history.follows_gated_release(release):
        earlier = [one for one in history.previous(release.commit, release.name).releases if one not in seen]
        if not earlier:
            return
        ungated, release = Bar.of(_at(history, release)), earlier[-1]
        seen.add(release)
        old = _at(history, release)
        standing = weakenings(old, bar, release.name)
        if ungated:
            slipped = {one.change for one in weakenings(old, ungated, release.name) if one.reason is None}
            standing = [one for one in standing if one.change in slipped]
        yield from standing
