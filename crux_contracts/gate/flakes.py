"""Finding the attempt that contradicts a GREEN one. A retry must not undo what the same build did before."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

from crux_contracts.gate.freshness import has_our_protocol
from crux_contracts.gate.gaps import without_original
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.run_errors import ABOUT_THE_CLIENT, off_lane
from crux_contracts.model.comparison import Comparison, SampledCheck, by_id
from crux_contracts.model.observation import Observation
from crux_contracts.model.receipt import Inputs, Job, Receipt, job_of
from crux_contracts.outcome import no_answer
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.project.evidence import Evidence
from crux_contracts.project.receipt_file import Attempt

OUT_OF_TIME = "out of time"
_CLEARLY_WITHIN = 0.75
"""Of a time limit. Nearer to it, the limit was too tight."""
_SHORTEST_LIMIT_S = 1
"""An attempt that was stopped sooner did not get the cell's time."""
_WHOLE_LIMIT = 0.95
"""Of a time limit. An attempt that was stopped sooner had a shorter one."""
_HUNG = f"it hung, and ran {OUT_OF_TIME}"


class Flakes:
    """Attempts are matched by what was run, so a new name for a model, prompt or version hides nothing."""

    def __init__(
        self, evidence: Evidence, version: str, cells: Sequence[PlannedCell], former_setups: Mapping[str, str]
    ) -> None:
        self._former_setups = former_setups
        self._evidence = evidence
        self._version = version
        self._cells = cells

    @cached_property
    def lost(self) -> list[Attempt]:
        """This version's failed attempts of which only the copy is left."""
        copies = (copy for release in self._evidence.releases(self._version) for copy in release.copies)
        return without_original(copies, self._evidence.attempts(self._version))

    @cached_property
    def _by_job(self) -> dict[Job, list[Attempt]]:
        by_job: dict[Job, list[Attempt]] = {}
        renamed: dict[str | None, list[str]] = {}
        for today, former in self._former_setups.items():
            renamed.setdefault(former, []).extend([today] * (today != former))
        earlier = filter(self._may_matter, self._evidence.related(self._version))
        for attempt in chain(earlier, *self._evidence.attempts(self._version).values(), self.lost):
            by_job.setdefault(attempt.job, []).append(attempt)
            for planned in self._cases_of(attempt):
                by_job.setdefault(attempt.job._replace(request=planned.job.request_digest), []).append(
                    attempt
                )
            # An upgrade changes the digest of the set-up, and must not undo a failure.
            for today in renamed.get(attempt.job.setup, ()) if attempt.protocol == "1.0" else ():
                by_job.setdefault(attempt.job._replace(setup=today), []).append(attempt)
        return by_job

    @cached_property
    def _by_request(self) -> dict[tuple[str, str], list[PlannedCell]]:
        found: dict[tuple[str, str], list[PlannedCell]] = {}
        for planned in self._cells:
            found.setdefault((planned.cell.host, planned.job.request_digest), []).append(planned)
        return found

    @cached_property
    def _cases(self) -> dict[str, dict[str, PlannedCell]]:
        """By each id of a check's case, and then by its request."""
        found: dict[str, dict[str, PlannedCell]] = {}
        for planned in (one for one in self._cells if one.cell.group):
            for name in planned.cell.ids if planned.whole_check else [planned.cell.id]:
                found.setdefault(name, {})[planned.job.request_digest] = planned
        return found

    def _cases_of(self, attempt: Attempt) -> list[PlannedCell]:
        """Those that it was made for under another request: with other options, or as a whole check.

        A replay shows whether the exchanges are the same, and then the edit must not undo a failure.
        """
        if (named := self._cases.get(attempt.cell)) is None:
            return []
        return [
            one
            for request, one in named.items()
            if request != attempt.job.request and one.job.model == attempt.model
        ]

    def _may_matter(self, attempt: Attempt) -> bool:
        """An earlier release's right answer contradicts nothing, and is not kept.

        A server that names no build may have been mended since, which only the version can say.
        """
        return not self._is_anonymous(attempt.host) and any(
            planned.job.criteria.owes not in ("answer", "exit")
            or not judge_cell(planned.job.criteria, attempt.value.observations).subject.correct
            for planned in (
                *self._by_request.get((attempt.host, attempt.job.request), ()),
                *self._cases_of(attempt),
            )
        )

    def _is_anonymous(self, host: str) -> bool:
        inventory = self._evidence.inventory(host)
        return inventory is not None and inventory.value.subject.is_anonymous_server

    def others(self, planned: PlannedCell, current: Attempt) -> Iterator[Attempt]:
        """The other attempts of the same build at the same request."""
        for other in self._by_job[current.job]:
            is_same = other is not current and planned.side_files.match(other.side_files)
            if is_same and has_our_protocol(other.value):
                yield other

    def of_build(self, planned: PlannedCell, inputs: Inputs) -> list[Attempt]:
        """The attempts whose times add up. The source counts, since a launcher may stay the same."""
        inventory = self._evidence.inventory(planned.cell.host)
        if inventory and not inventory.value.subject.is_identified:
            return []
        return [
            one
            for one in self._by_job.get(job_of(planned.cell.host, inputs), ())
            if (one.source, one.side_files) == (inputs.source, inputs.side_files)
            and has_our_protocol(one.value)
        ]

    def leaves_out_samples(self, planned: PlannedCell, attempt: Attempt) -> bool:
        """Whether another attempt of the same two builds has a time that this one lacks, as after a merge."""
        subject, current = planned.job.criteria.subject, attempt.value
        held = by_id(current.observations.get(subject)).keys()
        return any(
            not by_id(other.observations.get(subject)).keys() <= held
            for other in (one.value for one in self.of_build(planned, current.inputs))
            if other.cell == current.cell and _has_same_baseline(other, current, subject)
        )

    def against(self, planned: PlannedCell, green: Attempt) -> Attempt | None:
        if len(self._by_job[green.job]) == 1:
            return None
        others, quickest = self.others(planned, green), self.quickest(planned, green)
        return next((one for one in others if _contradicts(planned, one.value, green.value, quickest)), None)

    def always_hangs(self, planned: PlannedCell, current: Attempt, limit_s: float) -> bool:
        """Whether it used up the whole limit, and each other attempt failed too or gave no result."""
        criteria, receipt = planned.job.criteria, current.value
        seen = receipt.observations.get(criteria.subject)
        if seen is None or current.cell != planned.cell.id or not _ran_out_of_time(planned, seen):
            return False
        has_other_cause = (
            judge_cell(criteria, receipt.observations).subject.why != OUT_OF_TIME
            or seen.fault
            or off_lane(seen.device, criteria.lane)
            or any(one.status in ABOUT_THE_CLIENT or one.is_busy for one in seen.exchanges or ())
        )
        if has_other_cause or (seen.seconds or 0) < _WHOLE_LIMIT * limit_s:
            return False
        return all(
            (then := other.value.observations.get(criteria.subject)) is None
            or then.refused
            or then.exceeded == "time"
            or failure_at(planned, other.value, receipt, math.inf)
            for other in self.others(planned, current)
        )

    def quickest(self, planned: PlannedCell, current: Attempt) -> float:
        """The least time in which this build gave a result. Under protocol 1.0, none shows a hang."""
        attempts = (current, *(one for one in self.others(planned, current) if one.verdict == "GREEN"))
        times = (
            seen.seconds
            for one in attempts
            if one.protocol != "1.0" and (seen := one.value.observations.get(planned.job.criteria.subject))
        )
        return min((one for one in times if one is not None), default=math.inf)


def baseline_of(receipt: Receipt, subject: str) -> Observation | None:
    return next((seen for name, seen in receipt.observations.items() if name != subject), None)


def _has_same_baseline(one: Receipt, other: Receipt, subject: str) -> bool:
    first, second = (seen.build if (seen := baseline_of(it, subject)) else None for it in (one, other))
    return first == second


def is_timed(planned: PlannedCell) -> bool:
    case = planned.job.criteria.check
    return case is not None and isinstance(case.check, SampledCheck) and case.check.is_timed


def failure_at(planned: PlannedCell, other: Receipt, current: Receipt, quickest: float) -> Judgement | None:
    """How the subject failed at the other attempt, if it did, beside the current one's comparators."""
    criteria = planned.job.criteria
    if (seen := other.observations.get(criteria.subject)) is None:
        return None
    if _hung(planned, seen, quickest):
        return as_hung(planned)
    judgement = judge_cell(criteria, {**current.observations, criteria.subject: seen})
    is_comparison = criteria.check is not None and isinstance(criteria.check.check, Comparison)
    is_comparable = is_comparison and _has_same_baseline(other, current, criteria.subject)
    # Otherwise its times are among the current attempt's, or do not count.
    stands_alone = (
        is_timed(planned)
        and is_comparable
        and other.inputs.source == current.inputs.source
        and not by_id(seen).keys() <= by_id(current.observations.get(criteria.subject)).keys()
    )
    if stands_alone or (is_comparable and judgement.verdict == "GREEN"):
        judgement = judge_cell(criteria, other.observations)  # A bad day of the baseline undoes nothing.
    has_failed = judgement.verdict != "GREEN" and judgement.subject.measured
    if is_timed(planned) and judgement.subject.answered and not stands_alone:
        return None
    return judgement if has_failed and not _was_overruled(planned, other) else None


def as_hung(planned: PlannedCell) -> Judgement:
    return Judgement("RED", no_answer(_HUNG), {}, (f"{planned.job.criteria.subject}: {_HUNG}",))


def _hung(planned: PlannedCell, seen: Observation, quickest: float) -> bool:
    """Whether it ran out of time although that was enough, as a quicker attempt shows."""
    waited = seen.seconds or 0
    return (
        _ran_out_of_time(planned, seen)
        and waited >= _SHORTEST_LIMIT_S
        and quickest < _CLEARLY_WITHIN * waited
    )


def _ran_out_of_time(planned: PlannedCell, seen: Observation) -> bool:
    """Samples are taken over several attempts, so there the last one's time shows nothing."""
    case = planned.job.criteria.check
    is_sampled = case is not None and isinstance(case.check, SampledCheck)
    return seen.exceeded == "time" and not seen.refused and not is_sampled


def _contradicts(planned: PlannedCell, other: Receipt, green: Receipt, quickest: float) -> bool:
    return bool(failure_at(planned, other, green, quickest)) or wavers(planned, other, green)


def _was_overruled(planned: PlannedCell, receipt: Receipt) -> bool:
    """Whether the attempt fails only under a later judge, in which case measuring again clears it."""
    return (
        planned.job.may_overrule(receipt)
        and receipt.verdict in ("GREEN", "UNJUDGED")
        and judge_cell(planned.job.criteria, receipt.observations).stored_verdict != receipt.verdict
    )


def wavers(planned: PlannedCell, other: Receipt, green: Receipt) -> bool:
    """Base and sampling cells are each GREEN alone, and fail by giving output that does not repeat."""
    then, now = (one.observations.get(planned.job.criteria.subject) for one in (other, green))
    if (
        planned.cell.kind not in ("base", "sampling")
        or other.cell != green.cell
        or then is None
        or now is None
    ):
        return False
    if judge_cell(planned.job.criteria, {planned.job.criteria.subject: then}).verdict != "GREEN":
        return False
    if planned.cell.kind == "base":
        return then.output_sha256 != then.repeat_sha256
    return sampled(then) != sampled(now)


def sampled(observation: Observation) -> str | None:
    """The reply where there is one, since a subject that merely prints its seed would seem to obey it."""
    return observation.output_sha256 if observation.text is None else observation.text
