"""Finding the attempt that contradicts a GREEN one. A retry must not undo what the same build did before."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from crux_contracts.gate.freshness import has_our_protocol
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.comparison import Comparison, SampledCheck, by_id
from crux_contracts.model.observation import Observation
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Inputs, Receipt
from crux_contracts.plan.planned import PlannedCell


def _job(host: str, inputs: Inputs) -> tuple[str | None, ...]:
    return host, inputs.binary, inputs.setup, inputs.request


class Flakes:
    """Attempts are matched by what was run, so a new name for a model, prompt or version hides nothing."""

    def __init__(self, receipts: Iterable[Loaded[Receipt]]) -> None:
        self._by_job: dict[tuple[str | None, ...], list[Loaded[Receipt]]] = defaultdict(list)
        for line in receipts:
            self._by_job[_job(line.value.host, line.value.inputs)].append(line)

    def others(self, planned: PlannedCell, current: Receipt) -> Iterator[Loaded[Receipt]]:
        """The other attempts of the same build at the same request."""
        for line in self._by_job[_job(current.host, current.inputs)]:
            other = line.value
            if (
                other is not current
                and has_our_protocol(other)
                and planned.side_files.match(other.inputs.side_files)
            ):
                yield line

    def of_build(self, planned: PlannedCell, inputs: Inputs) -> list[Loaded[Receipt]]:
        """The attempts whose times add up. The source counts, since a launcher may stay the same."""
        return [
            line
            for line in self._by_job[_job(planned.cell.host, inputs)]
            if has_our_protocol(line.value)
            and (line.value.inputs.source, line.value.inputs.side_files) == (inputs.source, inputs.side_files)
        ]

    def leaves_out_samples(self, planned: PlannedCell, current: Receipt) -> bool:
        """Whether another attempt of the same two builds has a time that this one lacks, as after a merge."""
        subject = planned.job.criteria.subject

        held = by_id(current.observations.get(subject)).keys()
        return any(
            not by_id(other.observations.get(subject)).keys() <= held
            for other in (line.value for line in self.of_build(planned, current.inputs))
            if other.cell == current.cell and _has_same_baseline(other, current, subject)
        )

    def against(self, planned: PlannedCell, green: Receipt) -> Loaded[Receipt] | None:
        return next(
            (line for line in self.others(planned, green) if _contradicts(planned, line.value, green)), None
        )


def baseline_of(receipt: Receipt, subject: str) -> Observation | None:
    return next((seen for name, seen in receipt.observations.items() if name != subject), None)


def _has_same_baseline(one: Receipt, other: Receipt, subject: str) -> bool:
    first, second = (seen.build if (seen := baseline_of(it, subject)) else None for it in (one, other))
    return first == second


def is_timed(planned: PlannedCell) -> bool:
    case = planned.job.criteria.check
    return case is not None and isinstance(case.check, SampledCheck) and case.check.is_timed


def failure_at(planned: PlannedCell, other: Receipt, current: Receipt) -> Judgement | None:
    """How the subject failed at the other attempt, if it did, beside the current one's comparators."""
    criteria = planned.job.criteria
    if (seen := other.observations.get(criteria.subject)) is None:
        return None
    judgement = judge_cell(criteria, {**current.observations, criteria.subject: seen})
    is_comparison = criteria.check is not None and isinstance(criteria.check.check, Comparison)
    if (
        is_comparison
        and judgement.verdict == "GREEN"
        and _has_same_baseline(other, current, criteria.subject)
    ):
        judgement = judge_cell(criteria, other.observations)  # A bad day of the baseline undoes nothing.
    has_failed = judgement.verdict != "GREEN" and judgement.subject.measured
    if is_timed(planned) and judgement.subject.answered:  # Its times are among the current attempt's.
        return None
    return judgement if has_failed and not _was_overruled(planned, other) else None


def _contradicts(planned: PlannedCell, other: Receipt, green: Receipt) -> bool:
    if failure_at(planned, other, green):
        return True
    then, now = (one.observations.get(planned.job.criteria.subject) for one in (other, green))
    return other.cell == green.cell and then is not None and now is not None and _wavers(planned, then, now)


def _was_overruled(planned: PlannedCell, receipt: Receipt) -> bool:
    """Whether the attempt fails only under a later judge, in which case measuring again clears it."""
    return (
        planned.job.may_overrule(receipt)
        and receipt.verdict in ("GREEN", "UNJUDGED")
        and judge_cell(planned.job.criteria, receipt.observations).verdict != receipt.verdict
    )


def _wavers(planned: PlannedCell, then: Observation, now: Observation) -> bool:
    """Base and sampling cells are each GREEN alone, and fail by giving output that does not repeat."""
    if judge_cell(planned.job.criteria, {planned.job.criteria.subject: then}).verdict != "GREEN":
        return False
    if planned.cell.kind == "base":
        return then.output_sha256 != then.repeat_sha256
    return planned.cell.kind == "sampling" and sampled(then) != sampled(now)


def sampled(observation: Observation) -> str | None:
    """The reply where there is one, since a subject that merely prints its seed would seem to obey it."""
    return observation.output_sha256 if observation.text is None else observation.text
