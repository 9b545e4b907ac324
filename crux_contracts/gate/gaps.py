"""Attempts that are gone: which gaps a new attempt can close, and which may hide a failure.

A failed attempt is named twice more: by its copy, and by the `failed_before` of the attempts after it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.receipt import Failure, Job, job_digest
from crux_contracts.project.receipt_file import Attempt

_OTHER_FAILURES_KEPT = 8
"""Of other builds. Without a bound, the receipts of a cell that stays RED would grow with each build."""

_MOST_GAPS = 1000


def open_gaps(attempts: Sequence[Attempt]) -> list[int]:
    """The numbers that are missing or repeated, unless a later attempt was made knowing so.

    Branches and folders number their attempts by themselves, so only one file can repeat a number.
    """
    if _is_first_alone(attempts):
        return []
    uses = Counter((one.file, one.number) for one in attempts)
    repeated = {number for (_, number), count in uses.items() if count > 1}
    mended = {number for one in attempts for number in one.mends or ()}
    return sorted({*_missing(attempts), *repeated} - mended)


def _is_first_alone(attempts: Sequence[Attempt]) -> bool:
    return len(attempts) == 1 and attempts[0].number == 1


def _missing(attempts: Sequence[Attempt]) -> list[int]:
    numbers = {one.number for one in attempts}
    last = min(max(numbers, default=0), len(numbers) + _MOST_GAPS)
    return [number for number in range(1, last) if number not in numbers]


def lost_failures(attempts: Sequence[Attempt], job: Job) -> list[Failure]:
    """The failures of this job that are known or feared, and that no receipt holds any more."""
    if _is_first_alone(attempts) or not (named := list(_named_failures(attempts))):
        return []
    digest, kept = job_digest(job), {one.as_failure for one in attempts if one.verdict != "GREEN"}
    return [failure for failure in dict.fromkeys(named) if failure.job == digest and failure not in kept]


def _named_failures(attempts: Sequence[Attempt]) -> Iterator[Failure]:
    for attempt in attempts:
        yield from attempt.failed_before or ()
    # Receipts in the first format do not say what failed before them, so there a gap may be a failure.
    vouched = max((one.number for one in attempts if one.failed_before is not None), default=0)
    for number in _missing(attempts):
        if number > vouched:
            before = [one for one in attempts if one.number < number]
            for beside in (*before[-1:], next(one for one in attempts if one.number > number)):
                yield Failure(attempt=number, measured_at="", job=job_digest(beside.job))


def failures_so_far(attempts: Sequence[Attempt], criteria: Criteria, job: Job) -> list[Failure] | None:
    """The `failed_before` of the next attempt."""
    if not attempts:
        return None
    failed = (one.as_failure for one in attempts if _has_failed(one, criteria))
    known = sorted(dict.fromkeys([*_named_failures(attempts), *failed]), key=lambda one: one.attempt)
    digest = job_digest(job)
    others = [one for one in known if one.job != digest][-_OTHER_FAILURES_KEPT:]
    return [one for one in known if one.job == digest or one in others]


def _has_failed(attempt: Attempt, criteria: Criteria) -> bool:
    if attempt.verdict != "UNJUDGED":
        return attempt.verdict != "GREEN"
    observations = attempt.value.observations
    subject, seen = judge_cell(criteria, observations).subject, observations.get(criteria.subject)
    return (subject.measured and not subject.correct) or (seen is not None and seen.exceeded == "time")


def without_original(copies: Iterable[Attempt], attempts: dict[str, list[Attempt]]) -> list[Attempt]:
    """The copies whose receipt is gone, or no longer says what it did."""

    def mark(one: Attempt) -> tuple[object, ...]:
        return one.cell, one.number, one.measured_at, one.job, one.verdict

    by_mark = {mark(copy): copy for copy in copies}
    kept = {mark(one) for cell in {copy.cell for copy in by_mark.values()} for one in attempts.get(cell, ())}
    return [copy for key, copy in by_mark.items() if key not in kept]
