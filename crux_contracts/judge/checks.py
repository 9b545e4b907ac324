"""The verdict on a check's cell. What any engine can get wrong is settled before the check is asked."""

from collections.abc import Mapping

from crux_contracts.entry_points import judged_by
from crux_contracts.judge.corroboration import explained
from crux_contracts.judge.intended import baseline_name, tied_to_the_build, without_intended
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.run_errors import NOT_RUN, failed_run, unfinished, unverified_device
from crux_contracts.model.check import Attempt
from crux_contracts.model.criteria import CheckCase, Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.model.variant import WITHOUT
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
    subject = _usable(case, criteria, observations.get(criteria.subject))
    if subject.measured and not subject.correct:
        subject = _with_an_earlier_fault(subject, case, criteria, observations[criteria.subject])
    if subject.correct and case.check.compares and not others:
        reasons = ("no comparator gave a value to compare", *explained(comparators))
        return Judgement("UNJUDGED", subject, comparators, reasons)
    if subject.correct:
        failed = {name: outcome.why for name, outcome in comparators.items() if name not in others}
        seen = observations[criteria.subject]
        attempt = Attempt(
            case.request, criteria.subject, seen, others, failed, criteria.unproven, case.prompt
        )._replace(without=observations.get(WITHOUT))
        subject = judged_by(case.name, lambda: case.check.judge(attempt))
    old = None if case.check.compares else next(iter(others.values()), None)
    baseline, subject = (baseline_name(old), tied_to_the_build(subject, old)) if old else (None, subject)
    rest, intended = without_intended(subject, [one for one in criteria.intended if one.baseline == baseline])
    judgement = concluded(criteria, on_its_device(criteria.subject, rest), comparators)
    before = concluded(criteria, subject, comparators).verdict if intended else None
    return judgement._replace(baseline=baseline, intended=intended, before=before)


def concluded(criteria: Criteria, subject: Outcome, comparators: Mapping[str, Outcome]) -> Judgement:
    absent = tuple(explained(comparators))
    if subject.correct and comparators and not any(one.correct for one in comparators.values()):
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


def _with_an_earlier_fault(crash: Outcome, case: CheckCase, criteria: Criteria, seen: Observation) -> Outcome:
    """A known crash must not hide a reply that was wrong before the server died."""
    if not (seen.exchanges and seen.status and crash.why):
        return crash
    attempt = Attempt(case.request, criteria.subject, seen, {}, {}, criteria.unproven, case.prompt)
    found = judged_by(case.name, lambda: case.check.judge(attempt))
    if found.correct or not (found.answered and found.why) or found.exchange is None:
        return crash
    blamed = seen.exchanges[found.exchange]
    if blamed.broke or blamed.status != 200:
        return crash
    faults = (crash.why, *(found.faults or [found.why]))
    return crash._replace(why=f"{crash.why}; before that, {found.why}", faults=faults)
