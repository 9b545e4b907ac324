"""Each owed cell beside its attempts: which one counts, whether it is fresh, and what the judge says now."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from crux_contracts.findings import CellResult, CellState
from crux_contracts.gate.flakes import Flakes, is_timed
from crux_contracts.gate.freshness import Freshness
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Receipt
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.project.project import Project
from crux_contracts.project.source import source_digest, subject_source


class Record(NamedTuple):
    """`current` is the last fresh attempt. With none, `stale` names what changed since the last one.

    `flake` is an attempt at which this same build, given the same request, failed.
    """

    planned: PlannedCell
    attempts: Sequence[Loaded[Receipt]] = ()
    current: Loaded[Receipt] | None = None
    judgement: Judgement | None = None
    stale: tuple[str, ...] = ()
    flake: Loaded[Receipt] | None = None

    @property
    def verdict(self) -> str:
        if self.judgement is None:
            return "STALE" if self.attempts else "MISSING"
        if not self.judgement.subject.measured:
            return "UNMEASURED"
        return "FLAKY" if self.flake else self.judgement.verdict

    @property
    def result(self) -> CellResult:
        cell, verdict = self.planned.cell, self.verdict
        state: CellState = "passed" if verdict == "GREEN" else "failed" if self.current else "missing"
        return CellResult(cell.id, state, verdict, cell.host, cell.verb, cell.model and cell.model.file)

    @property
    def needs_measuring(self) -> bool:
        """A wrong answer is final. A cell that was not measured, or not corroborated, is tried again."""
        return self.verdict in ("MISSING", "STALE", "UNMEASURED", "UNJUDGED") or self.is_revised

    @property
    def is_revised(self) -> bool:
        """Whether today's judge disagrees with a verdict that was stored under an earlier protocol."""
        if self.current is None or self.judgement is None:
            return False
        receipt = self.current.value
        return receipt.verdict != self.judgement.verdict and self.planned.job.may_overrule(receipt)

    @property
    def next_attempt(self) -> int:
        return self.attempts[-1].value.attempt + 1 if self.attempts else 1


@dataclass(frozen=True)
class CellResults:
    """A plan, and the record of each of its cells.

    `source` is the digest of today's source. Without it, as in `validate`, a receipt's source is not judged.
    """

    project: Project
    plan: Plan
    source: str | None
    records: Sequence[Record]

    @cached_property
    def attempts(self) -> Mapping[str, Sequence[Loaded[Receipt]]]:
        """This version's receipts by cell, owed or not."""
        return self.project.evidence.attempts(self.project.version or "")

    @cached_property
    def flakes(self) -> Flakes:
        return Flakes(self.project.evidence.receipts)

    @cached_property
    def freshness(self) -> Freshness:
        return Freshness(self.project, self.plan.hosts, self.source)


def match_receipts(project: Project, plan: Plan, source: str | None) -> Iterator[Record]:
    """Starts from what is owed, and finds each cell's last fresh attempt. Nothing is judged yet."""
    if not plan.cells:
        return
    by_cell = project.evidence.attempts(project.version or "")
    changes = Freshness(project, plan.hosts, source).changes
    for planned in plan.cells:
        attempts = by_cell.get(planned.cell.id, [])
        current = next((one for one in reversed(attempts) if not changes(planned, one.value)), None)
        if current is None:
            yield Record(planned, attempts, stale=changes(planned, attempts[-1].value) if attempts else ())
        elif project.evidence.is_outside and attempts[-1].value.inputs.binary != current.value.inputs.binary:
            # An inventory from outside may be that of an older build than the last one measured.
            yield Record(planned, attempts, stale=("binary",))
        else:
            yield Record(planned, attempts, current)


def judge_records(project: Project, matched: Iterable[Record]) -> list[Record]:
    """Works out each verdict again, and looks for a failure that contradicts a GREEN one."""
    flakes, records = Flakes(project.evidence.receipts), []
    for record in matched:
        current = record.current
        if current and is_timed(record.planned) and flakes.leaves_out_samples(record.planned, current.value):
            record = Record(record.planned, record.attempts, stale=("set of timings",))
        elif current:
            judgement = judge_cell(record.planned.job.criteria, current.value.observations)
            flake = flakes.against(record.planned, current.value) if judgement.verdict == "GREEN" else None
            record = Record(record.planned, record.attempts, current, judgement, flake=flake)
        records.append(record)
    return records


def results_of(project: Project, plan: Plan, source: str | None = None) -> CellResults:
    return CellResults(project, plan, source, judge_records(project, match_receipts(project, plan, source)))


def source_listing(project: Project) -> dict[str, str] | None:
    """Today's source files, or None for a subject that is built elsewhere."""
    return subject_source(project.files.tree, project.config.value.subject) if project.config else None


def read_results(project: Project, profile: str | None, listing: Mapping[str, str] | None) -> CellResults:
    return results_of(
        project, plan_release(project, profile), None if listing is None else source_digest(listing)
    )
