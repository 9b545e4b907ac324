"""Tries a seeded sample of each kind of damage, and names whatever raises no new finding."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report
from crux_contracts.gate.assess import assess
from crux_contracts.project.files import Files
from crux_contracts.project.project import Project, open_receipts
from crux_contracts.project.tree import FolderTree
from crux_contracts.release.selftest.contracts import contract_damages
from crux_contracts.release.selftest.damage import Damage, Edits, Original, encode
from crux_contracts.release.selftest.manifests import drifts, malformations
from crux_contracts.release.selftest.receipts import receipt_damages
from crux_contracts.release.weakenings.compare import weakenings
from crux_contracts.release.weakenings.requirements import Requirements
from crux_contracts.shacl.apply import without_counterexamples

Judge = Callable[[Edits, bool], Sequence[Finding]]
"""The findings under some edits; and, if asked, the weakenings that they make."""


class Sampling(NamedTuple):
    """`samples` is how many damages of each kind to try."""

    seed: int = 0
    samples: int = 2


class DamageResult(NamedTuple):
    """`rules` are those of the new findings. A damage with none has survived."""

    damage: Damage
    rules: list[str]


def selftest(
    root: Path, sampling: Sampling, *, profile: str | None = None, receipts: Path | None = None
) -> Report:
    outside = open_receipts(receipts)
    tree, evidence = Original(FolderTree(root)), outside and Original(outside)

    def project(edits: Edits) -> Project:
        return Project(tree.files(edits), evidence.files(edits) if evidence else None, tree.tree)

    def judge(edits: Edits, compare: bool) -> list[Finding]:
        damaged = project(edits)
        requirements = Requirements.of(damaged) if compare else None
        weakened = weakenings(project({}), requirements, "the undamaged project") if requirements else []
        return [*assess(damaged, profile, gate=True).report.findings, *(one.finding for one in weakened)]

    whole = project({})
    results = assess(whole, profile, gate=True).results
    if results.plan.profile is None:
        raise CannotJudge("the project owes nothing that could be damaged", "crux-contracts validate")
    if outside and whole.evidence.releases(whole.version or "")[0].attempts:
        raise CannotJudge(
            "the project holds receipts of this version itself, which could stand in for damaged ones",
            "Leave out --receipts, or move those receipts away.",
        )
    damages = chain(
        receipt_damages(results), contract_damages(results), malformations(whole.files), drifts(whole.files)
    )
    notes = []
    if not any(record.verdict == "GREEN" for record in results.records):
        notes.append(
            "no cell passes, so no passing receipt could be falsified: measure first, to test that too"
        )
    noticed = Bench(judge, [whole.files, whole.evidence.files]).results(sample(damages, sampling))
    return damage_report(list(noticed), sampling, notes)


def sample(damages: Iterable[Damage], sampling: Sampling) -> Iterator[Damage]:
    by_kind: dict[str, list[Damage]] = {}
    for damage in damages:
        by_kind.setdefault(damage.kind, []).append(damage)
    for kind, candidates in sorted(by_kind.items()):
        random.Random(f"{sampling.seed} {kind}").shuffle(candidates)
        drawn: Counter[str] = Counter()
        rounds = []
        for damage in candidates:
            drawn[damage.variety] += 1
            rounds.append((drawn[damage.variety], damage))
        rounds.sort(key=lambda pair: pair[0])
        yield from (damage for _, damage in rounds[: sampling.samples])


def _errors(findings: Iterable[Finding]) -> dict[tuple[str, str | None, str], Finding]:
    return {(one.rule, one.cell, one.message): one for one in findings if one.severity == "error"}


class Bench:
    def __init__(self, judge: Judge, readers: Sequence[Files]) -> None:
        self._judge = judge
        self._readers = readers
        self._controls: dict[frozenset[str], set[object]] = {}

    @cached_property
    def _known(self) -> set[object]:
        return set(_errors(self._judge({}, True)))

    def results(self, damages: Iterable[Damage]) -> Iterator[DamageResult]:
        return (DamageResult(damage, self._new_rules(damage)) for damage in damages)

    def _new_rules(self, damage: Damage) -> list[str]:
        edits = damage.edits()
        known = self._known | self._control(edits)
        try:
            with without_counterexamples():  # They were tried on the undamaged project.
                found = _errors(self._judge(edits, damage.weakens))
        except CannotJudge:
            return ["declined"]
        new = [finding for key, finding in found.items() if key not in known]
        if damage.cell is not None:
            new = [one for one in new if one.cell == damage.cell or (not one.cell and _is_in(one, edits))]
        return sorted({finding.rule for finding in new})

    def _control(self, edits: Edits) -> set[object]:
        """What is found when the same files are written again unharmed. It is no sign of the damage."""
        names = frozenset(path for path, content in edits.items() if content and content.startswith(b"{"))
        if names and names not in self._controls:
            unharmed = {
                path: encode(path, [document.data for document in files.documents(path)])
                for files in self._readers
                for path in names
                if files.tree.exists(path)
            }
            self._controls[names] = set(_errors(self._judge(unharmed, False)))
        return self._controls.get(names, set())


def _is_in(finding: Finding, edits: Edits) -> bool:
    return finding.location is not None and finding.location.file in edits


def damage_report(results: list[DamageResult], sampling: Sampling, notes: list[str]) -> Report:
    if not results:
        raise CannotJudge("there is nothing here to damage", "Run it in a project, after `measure`.")
    survivors = [
        Finding(
            "selftest-survivor",
            f"{damage.kind} of {damage.target} raised no new finding",
            damage.locate(),
            cell=damage.cell,
            cause=f"{damage.kind} goes unnoticed",
        )
        for damage, rules in results
        if not rules
    ]
    kinds = {result.damage.kind for result in results}
    summary = f"{len(results)} damages of {len(kinds)} kinds, seed {sampling.seed}: {len(survivors)} survived"
    damages = [{"kind": one.kind, "target": one.target, "noticed_by": rules} for one, rules in results]
    details = {"seed": sampling.seed, "damages": damages, "survivors": len(survivors)}
    return Report(survivors, details=details, notes=[*notes, summary])
