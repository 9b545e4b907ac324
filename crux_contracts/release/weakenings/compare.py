"""Each lowering of the bar between two projects, held against the reasons that the contract gives."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from crux_contracts.findings import Finding, Location
from crux_contracts.model.config import ModelSelector
from crux_contracts.project import paths
from crux_contracts.project.project import Project
from crux_contracts.release.weakenings import (
    config,
    known_failures,
    manifests,
    obligations,
    profiles,
    prompts,
    thresholds,
)
from crux_contracts.release.weakenings.lowering import Bar, Lowering


class Weakened(NamedTuple):
    """`since` names the older side. `reason` is None where the contract gives none."""

    change: str
    since: str
    reason: str | None
    location: Location

    @property
    def finding(self) -> Finding:
        message = f"{self.change}, since {self.since}"
        if self.reason is not None:
            return Finding("weakening-explained", f"{message}: {self.reason}", self.location, "warning")
        entry = f"{{change: {json.dumps(self.change, ensure_ascii=False)}, reason: }}"
        hint = f"Undo it, or add this to `weakenings:` in {paths.READINESS}, with a reason: {entry}"
        return Finding("weakening-unexplained", message, self.location, hint=hint)

    @property
    def data(self) -> dict[str, str | None]:
        return {"change": self.change, "since": self.since, "reason": self.reason}


def weakenings(old: Project, new: Bar, since: str, tag: str | None = None) -> list[Weakened]:
    """A reason that `old` already held was written for an earlier change, and does not explain this one."""
    earlier = _reasons(old)
    reasons = {change: reason for change, reason in _reasons(new.project) if (change, reason) not in earlier}
    found: dict[str, Weakened] = {}
    for change, location in _lowerings(old, new, since, tag):
        found.setdefault(change, Weakened(change, since, reasons.get(change), location))
    return sorted(found.values())


def uncompared(old: Project, new: Bar, since: str) -> list[Finding]:
    """Without the older inventory, a file that a pattern took and that has since left its host is unseen."""
    before = old.config.value if old.config else None
    return [
        Finding(
            "models-uncompared",
            f"{since} holds no inventory of {host}, so a model file removed since then would go unseen",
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


def _lowerings(project: Project, new: Bar, since: str, tag: str | None) -> Iterator[Lowering]:
    if old := Bar.of(project):
        yield from profiles.lowered(old, new, tag)
        for part in (config, prompts, manifests, thresholds, obligations, known_failures):
            yield from part.lowered(old, new)
    # What cannot be read cannot be compared, and might have asked for anything.
    broken = {finding.location.file for finding in project.files.findings if finding.location}
    absent = {path for path in (paths.CONFIG, paths.READINESS) if not project.files.find(path)}
    for file in broken | absent:
        yield Lowering(f"{file} cannot be read at {since}", new.readiness.at())
