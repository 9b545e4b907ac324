"""Each weakening since an earlier release, held against the reasons that the contract gives."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from crux_contracts.findings import Finding, Location, Report
from crux_contracts.model.config import ModelSelector
from crux_contracts.model.versions import release_numbers, version_key
from crux_contracts.project import paths
from crux_contracts.project.commit import CommitTree
from crux_contracts.project.history import History, Previous, rules_of
from crux_contracts.project.last_release import place_of
from crux_contracts.project.project import Project, open_project
from crux_contracts.project.source import is_litter
from crux_contracts.project.tree import FolderTree
from crux_contracts.release.weakenings import (
    config,
    known_failures,
    manifests,
    obligations,
    profiles,
    prompts,
    thresholds,
)
from crux_contracts.release.weakenings.requirements import Requirements, Weakening
from crux_contracts.release.weakenings.spread import spread
from crux_contracts.system.git import Repository, Tag
from crux_contracts.system.worktree import uncommitted


class Weakened(NamedTuple):
    """`since` names the older side. `reason` is None where the contract gives none.

    One that `is_unseen` stands for all that may have changed since a release whose tag this clone lacks.
    """

    change: str
    since: str
    reason: str | None
    location: Location
    is_unseen: bool = False

    @property
    def finding(self) -> Finding:
        message = self.change if self.is_unseen else f"{self.change}, since {self.since}"
        if self.reason is not None:
            return Finding("weakening-explained", f"{message}: {self.reason}", self.location, "warning")
        entry = f"{{change: {json.dumps(self.change, ensure_ascii=False)}, reason: }}"
        if self.is_unseen:
            hint = f"Run `git fetch --tags`. If it was never released, say so in `weakenings:`: {entry}"
            return Finding(
                "release-tag-hidden", f"{message}, so the contract cannot be compared with it", hint=hint
            )
        hint = f"Undo it, or add this to `weakenings:` in {paths.READINESS}, with a reason: {entry}"
        return Finding("weakening-unexplained", message, self.location, hint=hint)

    @property
    def data(self) -> dict[str, str | None]:
        return {"change": self.change, "since": self.since, "reason": self.reason}


def weakenings(
    old: Project, new: Requirements, since: str, tag: str | None = None, more: Iterable[Weakening] = ()
) -> list[Weakened]:
    """A reason that `old` already held was written for an earlier change, and does not explain this one."""
    earlier = _reasons(old)
    reasons = {change: reason for change, reason in _reasons(new.project) if (change, reason) not in earlier}
    found = {one.change: one for one in _newly_unproven(old, new, since)}
    for change, location in (*_weakenings(old, new, since, tag), *more):
        found.setdefault(change, Weakened(change, since, reasons.get(change), location))
    return sorted(found.values())


def _newly_unproven(old: Project, new: Requirements, since: str) -> Iterator[Weakened]:
    """Each entry has its own reason."""
    for index, entry in enumerate(new.readiness.value.unproven):
        hosts = entry.hosts or new.config.value.hosts
        if old.readiness and any(entry.proof not in old.readiness.value.unproven_on(host) for host in hosts):
            yield Weakened(
                f"`{entry.proof}` is unproven", since, entry.reason, new.readiness.at("unproven", index)
            )


def uncompared(old: Project, new: Requirements, since: str) -> list[Finding]:
    """Without the older inventory, a file that a pattern took and that has since left its host is unseen."""
    before = old.config.value if old.config else None
    return [
        Finding(
            "models-uncompared",
            f"{since} holds no inventory of {host}, so a model file removed since then would be missed",
            new.config.at("hosts", host, key=True),
            "warning",
        )
        for host in new.config.value.hosts
        if before and host in before.hosts and old.evidence.inventory(host) is None
        if not all(_names_one_file(one) for one in before.models.values() if one.applies_to(host))
    ]


def _names_one_file(selector: ModelSelector) -> bool:
    return selector.sha256 is not None or (selector.file is not None and set(selector.file).isdisjoint("*?["))


def _reasons(project: Project) -> list[tuple[str, str]]:
    written = project.readiness.value.weakenings if project.readiness else []
    return [(change, entry.reason) for entry in written for change in entry.changes]


def _weakenings(project: Project, new: Requirements, since: str, tag: str | None) -> Iterator[Weakening]:
    if old := Requirements.of(project):
        yield from profiles.weakened(old, new, tag)
        for part in (config, prompts, manifests, thresholds, obligations, known_failures):
            yield from part.weakened(old, new)
    # What cannot be read cannot be compared, and might have asked for anything.
    broken = {finding.location.file for finding in project.files.findings if finding.location}
    absent = {path for path in (paths.CONFIG, paths.READINESS) if not project.files.find(path)}
    for file in broken | absent:
        yield Weakening(f"{file} cannot be read at {since}", new.readiness.at())


def edited(folder: Path, head: CommitTree) -> list[str]:
    """The project's files that are not as `head` has them."""
    return [path for path in uncommitted(folder, head.entries) if not is_litter(path)]


def against_previous(project: Project, tag: str | None) -> Report:
    tree, requirements = project.files.tree, Requirements.of(project)
    repository = tree.repository if isinstance(tree, CommitTree) else None
    if isinstance(tree, FolderTree):
        repository = Repository.find(tree.root)
    if requirements is None or repository is None:
        last = _last_measured(project) if requirements else None
        notes = [f"outside git, the contract is not compared with that of {last}"] if last else []
        return Report(details={"previous_releases": [], "weakenings": []}, notes=notes)
    history = History(repository)
    previous = _previous(project, history)
    by_change: dict[str, Weakened] = {}
    unseen: list[Finding] = []
    for release in previous.releases:
        old = _at(history, release)
        direct = weakenings(
            old, requirements, release.name, tag, spread_since(old, requirements, release.name)
        )
        unseen += uncompared(old, requirements, release.name)
        for weakened in (*direct, *_slipped_in(history, release, requirements)):
            if weakened.reason is None or weakened.change not in by_change:
                by_change[weakened.change] = weakened
    moved = None if previous.releases else _moved_since(history, requirements)
    untagged = _untagged_release(project, history)
    if moved:
        by_change[""] = moved
    elif untagged and not previous.hidden:
        by_change[""] = _unseen_release(untagged, requirements)
    found = list(by_change.values())
    findings = [*(weakened.finding for weakened in found), *unseen]
    names = [release.name for release in previous.releases]
    if previous.hidden:
        message = "this shallow clone hides the previous release, so the contract cannot be compared with it"
        was_released = untagged or requirements.readiness.value.weakenings
        findings.append(
            Finding("history-shallow", message, severity="error" if tag or was_released else "warning")
        )
    if not names:
        notes = (
            []
            if previous.hidden or untagged or moved
            else ["no earlier release tag to compare the contract with"]
        )
    else:
        notes = [] if found or unseen else [f"the contract requires no less than at {' and '.join(names)}"]
    details = {"previous_releases": names, "weakenings": [weakened.data for weakened in found]}
    return Report(findings, details=details, notes=notes)


def spread_since(old: Project, new: Requirements, revision: str) -> Iterator[Weakening]:
    tree = old.files.tree
    if (then := Requirements.of(old)) and then.readiness.value.known_failures:
        yield from spread(
            then, new, tree.repository.tag_message(revision) if isinstance(tree, CommitTree) else ""
        )


def _last_measured(project: Project) -> str | None:
    """The last version before this one that has receipts."""
    today, stored = version_key(project.version or ""), project.evidence.stores[0].receipt_files
    versions = {path.removeprefix(f"{paths.RECEIPTS}/").partition("/")[0] for path in stored}
    earlier = sorted((key, one) for one in versions if today and (key := version_key(one)) and key < today)
    return earlier[-1][1] if earlier else None


def _untagged_release(project: Project, history: History) -> str | None:
    """That version, if this clone has no release tag from it on."""
    version = _last_measured(project)
    if version is None or not history.repository.is_clone():
        return None
    last = release_numbers(version) or ()
    tagged = (release_numbers(tag.name) or () for tag in history.releases)
    is_seen = any(
        one == last or last < one < (release_numbers(project.version or "") or ()) for one in tagged
    )
    return None if is_seen else version


def _moved_since(history: History, requirements: Requirements) -> Weakened | None:
    """In its new folder the project has no release, and so no baseline and no earlier contract."""
    _, commit = place_of(requirements.project.files.tree)
    release = history.left_behind(commit, rules_of(requirements.readiness.value)) if commit else None
    if release is None:
        return None
    change = "the project is in another folder, and is compared with no release"
    reason = dict(_reasons(requirements.project)).get(change)
    return Weakened(change, release.name, reason, requirements.readiness.at())


def _unseen_release(version: str, requirements: Requirements) -> Weakened:
    change = f"{version} has receipts and no release tag"
    reason = dict(_reasons(requirements.project)).get(change)
    return Weakened(change, version, reason, requirements.readiness.at(), is_unseen=True)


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


def _slipped_in(history: History, release: Tag, requirements: Requirements) -> Iterator[Weakened]:
    """Unexplained weakenings in tags made with plain `git tag`, since the last tag that the gate made.

    A plain `git tag` that a hook refused stays in the clone, and must not become the baseline there.
    """
    seen = {release}
    while history.follows_gated_release(release):
        earlier = [one for one in history.previous(release.commit, release.name).releases if one not in seen]
        if not earlier:
            return
        ungated, release = Requirements.of(_at(history, release)), earlier[-1]
        seen.add(release)
        old = _at(history, release)
        outcome = weakenings(old, requirements, release.name)
        if ungated:
            slipped = {one.change for one in weakenings(old, ungated, release.name) if one.reason is None}
            outcome = [one for one in outcome if one.change in slipped]
        yield from outcome
