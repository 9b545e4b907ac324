"""The verdict on a check's cell. What any engine can get wrong is settled before the check is asked."""

from collections.abc import Mapping

from crux_contracts.entry_points import judged_by
from crux_contracts.judge.corroboration import explained
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.run_errors import NOT_RUN, failed_run, unfinished, unverified_device
from crux_contracts.model.check import Attempt
from crux_contracts.model.criteria import CheckCase, Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.outcome import RIGHT, Outcome

_ROWS_NAMED = 3
"""A reason names this many rows of a dataset. Its figure lists the rest."""


def judge_check(case: CheckCase, criteria: Criteria, observations: Mapping[str, Observation]) -> Judgement:
    def on_its_device(name: str, outcome: Outcome) -> Outcome:
        return (outcome.correct and unverified_device(observations[name].device, criteria.lane)) or outcome

    comparators = {
        name: on_its_device(name, _usable(case, criteria, observations.get(name)))
        for name in criteria.comparators
    }
    others = {name: observations[name] for name, outcome in comparators.items() if outcome.correct}
    absent = tuple(explained(comparators))
    subject = _usable(case, criteria, observations.get(criteria.subject))
    if subject.correct and case.check.compares and not others:
        return Judgement("UNJUDGED", subject, comparators, ("no comparator gave a value to compare", *absent))
    if subject.correct:
        failed = {name: outcome.why for name, outcome in comparators.items() if name not in others}
        seen = observations[criteria.subject]
        attempt = Attempt(
            case.request, criteria.subject, seen, others, failed, criteria.unproven, case.prompt
        )
        subject = judged_by(case.name, lambda: case.check.judge(attempt))
        subject = on_its_device(criteria.subject, subject)
    if subject.correct and comparators and not others:
        return Judgement("UNJUDGED", subject, comparators, ("the baseline gave nothing to compare", *absent))
    if subject.correct and subject.measured:
        return Judgement("GREEN", subject, comparators, (), (*subject.notes, *absent), subject.unconfirmed)
    why = subject.why or "it gave no reason"
    reasons = (
        why if why.startswith(f"{criteria.subject} ") else f"{criteria.subject}: {why}",
        *subject.notes[: _ROWS_NAMED if subject.figure else None],
    )
    return Judgement("RED" if subject.measured else "UNJUDGED", subject, comparators, reasons, absent)


def _usable(case: CheckCase, criteria: Criteria, seen: Observation | None) -> Outcome:
    """RIGHT if the engine ran as it was asked to, and gave something to judge."""
    if seen is None:
        return NOT_RUN
    failure = unfinished(seen) if case.check.expects_failure else failed_run(seen, criteria.lane)
    return failure or judged_by(case.name, lambda: case.check.unusable(seen) or RIGHT)
