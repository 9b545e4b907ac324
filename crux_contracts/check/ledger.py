"""Each owed cell beside its attempts: which one counts, whether it is fresh, and what the judge says now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from crux_contracts.digest import digest_data
from crux_contracts.findings import CellResult, CellState
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.inventory import SubjectBuild
from crux_contracts.model.observation import Observation
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import PROTOCOL, Inputs, Receipt
from crux_contracts.plan.obligation import Obligation
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.project.project import Project
from crux_contracts.project.source import source_digest, source_files

_MAJOR = PROTOCOL.partition(".")[0] + "."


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
        return self.verdict in ("MISSING", "STALE", "UNMEASURED", "UNJUDGED")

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
        self._engines = project.config.value.engines if project.config else {}
        self._hf_engines = {
            name for name, engine in self._engines.items() if (engine.adapter or name) == "hf"
        }
        if (
            project.config
            and (project.config.value.subject.adapter or project.config.value.subject.name) == "hf"
        ):
            self._hf_engines.add(project.config.value.subject.name)
        self._weights: dict[str, str] = {}
        self._builds: dict[str, SubjectBuild] = {
            host: inventory.value.subject
            for host in plan.hosts
            if (inventory := project.evidence.inventory(host))
        }

    @cached_property
    def records(self) -> list[Record]:
        return [self._record(obligation) for obligation in self.plan.obligations]

    def inputs(self, obligation: Obligation) -> Inputs:
        """What a receipt made now must name. The cell's host must have an inventory."""
        build, job = self._builds[obligation.cell.host], obligation.job
        return Inputs(
            binary=build.binary,
            request=job.request_digest,
            source=self.source,
            surface=build.surface,
            model=job.request.model,
            weights=self._weights_digest(obligation),
        )

    def _weights_digest(self, obligation: Obligation) -> str | None:
        model, criteria = obligation.job.request.model, obligation.job.criteria
        if model is None or self._hf_engines.isdisjoint((criteria.subject, *criteria.comparators)):
            return None
        if model not in self._weights:
            sources = self.project.hf_sources
            self._weights[model] = digest_data(sources.value.pinned(model) if sources else None)
        return self._weights[model]

    def _record(self, obligation: Obligation) -> Record:
        attempts = self.attempts.get(obligation.cell.id)
        if not attempts:
            return Record(obligation)
        current = next((one for one in reversed(attempts) if not self._changes(obligation, one.value)), None)
        if current is None:
            return Record(obligation, attempts, stale=self._changes(obligation, attempts[-1].value))
        judgement = judge_cell(obligation.job.criteria, current.value.observations)
        flake = None
        if judgement.verdict == "GREEN" and len(attempts) > 1:
            flake = next(
                (one for one in attempts if _contradicts(obligation, one.value, current.value)), None
            )
        return Record(obligation, attempts, current, judgement, flake=flake)

    def _changes(self, obligation: Obligation, receipt: Receipt) -> tuple[str, ...]:
        """What is no longer as it was when the receipt was made."""
        build, job, seen = self._builds.get(obligation.cell.host), obligation.job, receipt.inputs
        if build is None or receipt.host != obligation.cell.host:
            return ("host",)
        weights = self._weights_digest(obligation)
        changed = [
            what
            for what, holds in (
                ("source", self.source is None or seen.source == self.source),
                ("binary", seen.binary == build.binary),
                ("surface", seen.surface == build.surface),
                ("model", seen.model == job.request.model),
                ("request", seen.request == job.request_digest or seen.model != job.request.model),
                ("source weights", weights is None or seen.weights == weights),
                ("protocol", receipt.protocol.startswith(_MAJOR)),
            )
            if not holds
        ]
        return (*changed, *self._comparator_changes(job.criteria.comparators, receipt.observations))

    def _comparator_changes(self, owed: Mapping[str, object], seen: Mapping[str, Observation]) -> list[str]:
        changed = []
        for name in owed:
            pin, observation = self._engines[name].pin, seen.get(name)
            if observation is None:
                changed.append("list of engines")
            elif observation.pin != pin or not (observation.refused or pin in (observation.version or "")):
                changed.append(f"pin of {name}")
        return changed


def source_listing(project: Project) -> dict[str, str] | None:
    """Today's source files, or None for a subject that is built elsewhere."""
    source = project.config.value.subject.source if project.config else "elsewhere"
    return None if source == "elsewhere" else source_files(project.files.tree, source)


def open_ledger(project: Project, profile: str | None, listing: Mapping[str, str] | None) -> Ledger:
    source = None if listing is None else source_digest(listing)
    return Ledger(project, plan_release(project, profile), source=source)


def _contradicts(obligation: Obligation, other: Receipt, green: Receipt) -> bool:
    """Whether the subject failed at another attempt, with the same build and before the same witnesses."""
    criteria = obligation.job.criteria
    same_job = (other.inputs.binary, other.inputs.request) == (green.inputs.binary, green.inputs.request)
    seen = other.observations.get(criteria.subject)
    if other is green or not same_job or seen is None or not other.protocol.startswith(_MAJOR):
        return False
    judgement = judge_cell(criteria, {**green.observations, criteria.subject: seen})
    return judgement.subject.measured and judgement.verdict != "GREEN"
