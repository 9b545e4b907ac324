"""Finding the attempt that contradicts a GREEN one. A retry must not undo what the same build did before."""

from collections import defaultdict
from collections.abc import Iterable

from crux_contracts.gate.freshness import has_our_protocol
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.observation import Observation
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Receipt
from crux_contracts.plan.planned import PlannedCell


def _job(receipt: Receipt) -> tuple[str | None, ...]:
    return receipt.host, receipt.inputs.binary, receipt.inputs.setup, receipt.inputs.request


class Flakes:
    """Attempts are matched by what was run, so a new name for a model, prompt or version hides nothing."""

    def __init__(self, receipts: Iterable[Loaded[Receipt]]) -> None:
        self._by_job: dict[tuple[str | None, ...], list[Loaded[Receipt]]] = defaultdict(list)
        for line in receipts:
            self._by_job[_job(line.value)].append(line)

    def against(self, planned: PlannedCell, green: Receipt) -> Loaded[Receipt] | None:
        for line in self._by_job[_job(green)]:
            other = line.value
            if other is green or not planned.side_files.match(other.inputs.side_files):
                continue
            if has_our_protocol(other) and _contradicts(planned, other, green):
                return line
        return None


def _contradicts(planned: PlannedCell, other: Receipt, green: Receipt) -> bool:
    """Whether the subject failed at the other attempt, before the same witnesses."""
    criteria = planned.job.criteria
    if (seen := other.observations.get(criteria.subject)) is None:
        return False
    judgement = judge_cell(criteria, {**green.observations, criteria.subject: seen})
    if judgement.verdict != "GREEN":
        return judgement.subject.measured and not _was_overruled(planned, other)
    return other.cell == green.cell and _wavers(planned, seen, green.observations[criteria.subject])


def _was_overruled(planned: PlannedCell, receipt: Receipt) -> bool:
    """Whether the attempt was no failure to the judge of its day, so measuring again mends it."""
    return (
        planned.job.may_overrule(receipt)
        and receipt.verdict in ("GREEN", "UNJUDGED")
        and judge_cell(planned.job.criteria, receipt.observations).verdict != receipt.verdict
    )


def _wavers(planned: PlannedCell, then: Observation, now: Observation) -> bool:
    """Base and sampling cells are each GREEN alone, and fail by giving output that does not repeat."""
    if planned.cell.kind == "base":
        return then.output_sha256 != then.repeat_sha256
    return planned.cell.kind == "sampling" and sampled(then) != sampled(now)


def sampled(observation: Observation) -> str | None:
    """The reply where there is one, since a subject that merely prints its seed would seem to obey it."""
    return observation.output_sha256 if observation.text is None else observation.text
