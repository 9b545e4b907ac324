"""Each owed cell beside its attempts: which one counts, whether it is fresh, and what the judge says now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from crux_contracts.check.flakes import Flakes
from crux_contracts.check.freshness import Freshness
from crux_contracts.findings import CellResult, CellState
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Inputs, Receipt
from crux_contracts.plan.obligation import Obligation
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.project.project import Project
from crux_contracts.project.source import source_digest, subject_source


@dataclass(frozen=True, slots=True)
class Record:
    """`current` is the last fresh attempt. With none, `stale` names what changed since the last one.

    `flake` is an attempt at which this same build, given the same request, failed.
    """

    obligation: Obligation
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
        cell, verdict = self.obligation.cell, self.verdict
        state: CellState = "passed" if verdict == "GREEN" else "failed" if self.current else "missing"
        return CellResult(cell.id, state, verdict, cell.host, cell.verb, cell.model and cell.model.file)

    @property
    def needs_measuring(self) -> bool:
        """A wrong answer stands. What could not be measured, or had no witness, is worth another try."""
        return self.verdict in ("MISSING", "STALE", "UNMEASURED", "UNJUDGED") or self.is_revised

    @property
    def is_revised(self) -> bool:
        """Whether today's judge overrules the verdict that an earlier protocol's stored."""
        if self.current is None or self.judgement is None:
            return False
        receipt = self.current.value
        return receipt.verdict != self.judgement.verdict and self.obligation.job.may_overrule(receipt)

    @property
    def next_attempt(self) -> int:
        return self.attempts[-1].value.attempt + 1 if self.attempts else 1


class Ledger:
    """The current version's receipts, held against a plan.

    `source` is the digest of today's source. Without it, as in `validate`, a receipt's source is not judged.
    """

    def __init__(self, project: Project, plan: Plan, *, source: str | None = None) -> None:
        self.project = project
        self.plan = plan
        self.source = source
        self.attempts = project.evidence.attempts(project.version) if project.version else {}

    @cached_property
    def records(self) -> list[Record]:
        return [self._record(obligation) for obligation in self.plan.obligations]

    def inputs(self, obligation: Obligation) -> Inputs:
        """What a receipt made now must name. The cell's host must have an inventory."""
        return self._freshness.inputs(obligation)

    def unrecorded(self, record: Record) -> tuple[str, ...]:
        return self._freshness.unrecorded(record.obligation, record.current.value) if record.current else ()

    @cached_property
    def _freshness(self) -> Freshness:
        assert self.project.config, "only a project with a crux.yaml owes cells"
        return Freshness(self.project, self.project.config.value, self.plan.hosts, self.source)

    @cached_property
    def _flakes(self) -> Flakes:
        return Flakes(self.project.evidence.receipts)

    def _record(self, obligation: Obligation) -> Record:
        attempts, changes = self.attempts.get(obligation.cell.id), self._freshness.changes
        if not attempts:
            return Record(obligation)
        current = next((one for one in reversed(attempts) if not changes(obligation, one.value)), None)
        if current is None:
            return Record(obligation, attempts, stale=changes(obligation, attempts[-1].value))
        if (
            self.project.evidence.is_outside
            and attempts[-1].value.inputs.binary != current.value.inputs.binary
        ):
            # An inventory from outside may be that of an older build than the last one measured.
            return Record(obligation, attempts, stale=("binary",))
        judgement = judge_cell(obligation.job.criteria, current.value.observations)
        flake = self._flakes.against(obligation, current.value) if judgement.verdict == "GREEN" else None
        return Record(obligation, attempts, current, judgement, flake=flake)


def source_listing(project: Project) -> dict[str, str] | None:
    """Today's source files, or None for a subject that is built elsewhere."""
    return subject_source(project.files.tree, project.config.value.subject) if project.config else None


def open_ledger(project: Project, profile: str | None, listing: Mapping[str, str] | None) -> Ledger:
    source = None if listing is None else source_digest(listing)
    return Ledger(project, plan_release(project, profile), source=source)
