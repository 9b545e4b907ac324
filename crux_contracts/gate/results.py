"""Each owed cell beside its attempts: which one counts, whether it is fresh, and what the judge says now."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from crux_contracts.findings import CellResult, CellState
from crux_contracts.gate.flakes import OUT_OF_TIME, Flakes, as_hung, is_timed
from crux_contracts.gate.freshness import NONE_REPLACED, Freshness, Replaced
from crux_contracts.gate.gaps import lost_failures, open_gaps
from crux_contracts.gate.negative_control import Negative, try_negative
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.receipt import Receipt
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.project import paths
from crux_contracts.project.project import Project
from crux_contracts.project.receipt_file import Attempt
from crux_contracts.project.source import source_digest, subject_source


@dataclass(slots=True)
class Record:
    """`current` is the last fresh attempt. With none, `stale` names what changed since the last one.

    `flake` is an attempt at which this same build, given the same request, failed. `unsupported` is an
    attempt whose stored verdict is not the judge's, with the judge's. A cell that `needs_mending` has lost
    evidence which a new attempt would replace. A GREEN control has the outcome of its `negative`.
    """

    planned: PlannedCell
    attempts: Sequence[Attempt] = ()
    current: Attempt | None = None
    judgement: Judgement | None = None
    stale: tuple[str, ...] = ()
    flake: Attempt | None = None
    unsupported: tuple[Attempt, str] | None = None
    needs_mending: bool = False
    negative: Negative | None = None
    verdict: str = field(init=False)

    def __post_init__(self) -> None:
        if self.judgement is None:
            self.verdict = "STALE" if self.attempts else "MISSING"
        elif not self.judgement.subject.measured:
            self.verdict = "UNMEASURED"
        else:
            self.verdict = "FLAKY" if self.flake else self.judgement.verdict

    @property
    def result(self) -> CellResult:
        cell, verdict = self.planned.cell, self.verdict
        state: CellState = "passed" if verdict == "GREEN" else "failed" if self.current else "missing"
        model = (cell.model.file, cell.model.kind) if cell.model else ()
        return CellResult(cell.id, state, verdict, cell.host, cell.verb, *model)

    @property
    def needs_measuring(self) -> bool:
        """A wrong answer is final. A cell that was not measured, or not corroborated, is tried again."""
        is_open = self.verdict in ("MISSING", "STALE", "UNMEASURED", "UNJUDGED")
        return is_open or self.is_revised or self.needs_mending

    @property
    def is_revised(self) -> bool:
        """Whether today's judge disagrees with a verdict that was stored under an earlier protocol."""
        if self.current is None or self.judgement is None:
            return False
        if self.current.cell != self.planned.cell.id:  # Its verdict was for all of the check's cases.
            return self.current.verdict == "GREEN" != self.judgement.verdict
        is_other = self.current.verdict != self.judgement.stored_verdict
        return is_other and self.planned.job.may_overrule(self.current.value)

    @property
    def own_attempts(self) -> Sequence[Attempt]:
        """Without those of its whole check, which are numbered apart."""
        return [one for one in self.attempts if one.cell == self.planned.cell.id]

    @property
    def next_attempt(self) -> int:
        return max((one.number for one in self.own_attempts), default=0) + 1


@dataclass(frozen=True)
class CellResults:
    """A plan, and the record of each of its cells.

    `source` is the digest of today's source. Without it, as in `validate`, a receipt's source is not judged.
    """

    project: Project
    plan: Plan
    source: str | None
    records: Sequence[Record]
    flakes: Flakes

    @property
    def attempts(self) -> Mapping[str, Sequence[Attempt]]:
        """This version's receipts by cell, owed or not."""
        return self.project.evidence.attempts(self.project.version or "")

    @cached_property
    def freshness(self) -> Freshness:
        return Freshness(self.project, self.plan.hosts, self.source)


_Reading = tuple[tuple[str, ...], Judgement | None, str | None, Negative | None]
"""What has changed since a receipt, its judgement if nothing, any verdict it misstates, its negative."""


def _judged(planned: PlannedCell, receipt: Receipt, changes: tuple[str, ...]) -> _Reading:
    """A stored verdict that cannot be verified, or is another build's, is let stand: it is never used."""
    job = planned.job
    if changes and ("binary" in changes or not job.can_verify(receipt)):
        return changes, None, None, None
    judgement = judge_cell(job.criteria, receipt.observations)
    verdict = judgement.stored_verdict
    misstated = verdict if verdict != receipt.verdict and job.can_verify(receipt) else None
    if changes:
        return changes, None, misstated, None
    is_control = planned.is_control and judgement.verdict == "GREEN" and job.criteria.owes == "answer"
    return (), judgement, misstated, try_negative(planned, receipt.observations) if is_control else None


class _Reader:
    """Judges each receipt while it is at hand, so that none has to be kept."""

    def __init__(self, project: Project, plan: Plan, source: str | None, replaced: Replaced) -> None:
        self._evidence = project.evidence
        self.freshness = Freshness(project, plan.hosts, source, replaced)
        self._cells = plan.cells
        self._limit_s = plan.profile.timeout_s if plan.profile else math.inf
        entries = project.readiness.value.known_failures if project.readiness else []
        self._known_hangs = [one for one in entries if OUT_OF_TIME in " ".join(one.shows.split())]
        self._owed = {planned.cell.id: planned for planned in plan.cells}
        self._readings: dict[Attempt, _Reading] = {}

    def see(self, attempts: Iterable[Attempt]) -> None:
        owed = [(planned, one, one.value) for one in attempts if (planned := self._owed.get(one.cell))]
        changes = [self.freshness.changes(planned, receipt) for planned, _, receipt in owed]
        for (planned, attempt, receipt), changed in zip(owed, changes, strict=True):
            self._readings[attempt] = _judged(planned, receipt, changed)

    def _read(self, planned: PlannedCell, attempt: Attempt) -> _Reading:
        return _judged(planned, attempt.value, self.freshness.changes(planned, attempt.value))

    def records(self, by_cell: Mapping[str, Sequence[Attempt]], flakes: Flakes) -> list[Record]:
        return [
            self._from_whole_check(planned, by_cell[planned.cell.group or ""], flakes)
            if planned.whole_check and planned.cell.id not in by_cell and planned.cell.group in by_cell
            else self._record(planned, by_cell.get(planned.cell.id, ()), flakes)
            for planned in self._cells
        ]

    def _from_whole_check(self, planned: PlannedCell, attempts: Sequence[Attempt], flakes: Flakes) -> Record:
        """A receipt before protocol 1.2 counts for each case whose requests it holds."""
        record = self._record(planned, attempts, flakes)
        return Record(planned, attempts, stale=("request",)) if record.verdict == "UNMEASURED" else record

    def _record(self, planned: PlannedCell, attempts: Sequence[Attempt], flakes: Flakes) -> Record:
        """Finds the cell's last fresh attempt, and looks for a failure that contradicts a GREEN one."""
        current = judgement = unsupported = negative = None
        stale: tuple[str, ...] = ()
        was_seen = self._owed[planned.cell.id] is planned  # two cells with one id are an error elsewhere
        for attempt in attempts:
            reading = self._readings.pop(attempt, None) if was_seen else None
            stale, judged, recomputed, tried = reading or self._read(planned, attempt)
            if judged:
                current, judgement, negative = attempt, judged, tried
            if recomputed:
                unsupported = attempt, recomputed
        if current and self._is_unrecorded(current):
            current, stale = None, ("binary",)
        elif current and is_timed(planned) and flakes.leaves_out_samples(planned, current):
            current, stale = None, ("set of timings",)
        if current is None or judgement is None:
            return Record(planned, attempts, stale=stale, unsupported=unsupported)
        is_named = self._known_hangs and any(entry.names(planned.cell.ids) for entry in self._known_hangs)
        # Only a person can say that a cell which never ends is hung, and not short of time.
        if is_named and flakes.always_hangs(planned, current, self._limit_s):
            judgement = as_hung(planned)
        flake = flakes.against(planned, current) if judgement.verdict == "GREEN" else None
        has_gaps = bool(open_gaps(attempts)) and not lost_failures(attempts, current.job)
        needs_mending = has_gaps or bool(current.outputs and self._evidence.lost_outputs(current))
        return Record(planned, attempts, current, judgement, (), flake, unsupported, needs_mending, negative)

    def _is_unrecorded(self, current: Attempt) -> bool:
        """Whether the inventory may be that of an older build than the last one measured.

        One from outside can be, and so can the project's if a newer one was lost.
        """
        last = self._evidence.attempts(current.version)[current.cell][-1]
        if last is current or (last.job.binary, last.job.setup, last.model) == (
            current.job.binary,
            current.job.setup,
            current.model,
        ):
            return False
        if self._evidence.is_outside:
            return last.job.binary != current.job.binary or last.verdict != "GREEN"
        inventories, made = self._evidence.inventories[0], _stamp(last.file.path)
        recorded = max(map(_stamp, inventories.in_force(last.host)), default="")
        return bool(made) and (made > recorded or not inventories.has_recorded(last.host, last.job.binary))


def _stamp(path: str) -> str:
    """When the run that added a file began, or nothing for a name with no stamp."""
    return path.rpartition("/")[2].partition(paths.STAMP_MARK)[2].partition("-")[0]


def results_of_each(
    project: Project,
    plans: Sequence[Plan],
    source: str | None,
    *,
    whole: bool = False,
    afresh: bool = False,
    replaced: Replaced = NONE_REPLACED,
) -> list[CellResults]:
    """The receipts are read once for all the plans. `whole` reads past releases through as well.

    With `afresh`, a cell is filled only from the folder that `measure` writes to.
    """
    evidence, version = project.evidence, project.version or ""
    readers = [_Reader(project, plan, source, replaced) for plan in plans if plan.cells]

    def see(attempts: Sequence[Attempt]) -> None:
        for reader in readers:
            reader.see(attempts)

    releases = evidence.releases(version, see, whole=whole)
    by_cell = releases[-1].attempts if afresh else evidence.attempts(version)
    former = {today: one for reader in readers for today, one in reader.freshness.former_setups.items()}
    flakes = Flakes(evidence, version, [planned for plan in plans for planned in plan.cells], former)
    records = iter([reader.records(by_cell, flakes) for reader in readers])
    return [CellResults(project, plan, source, next(records) if plan.cells else [], flakes) for plan in plans]


def results_of(
    project: Project, plan: Plan, source: str | None = None, *, afresh: bool = False
) -> CellResults:
    return results_of_each(project, [plan], source, afresh=afresh)[0]


def source_listing(project: Project) -> dict[str, str] | None:
    """Today's source files, or None for a subject that is built elsewhere."""
    return subject_source(project.files.tree, project.config.value.subject) if project.config else None


def read_results(
    project: Project,
    profile: str | None,
    listing: Mapping[str, str] | None,
    replaced: Replaced = NONE_REPLACED,
) -> CellResults:
    source = None if listing is None else source_digest(listing)
    return results_of_each(project, [plan_release(project, profile)], source, replaced=replaced)[0]
