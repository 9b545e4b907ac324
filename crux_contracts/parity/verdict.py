"""Cells whose figures compare the subject with a reference: parity and drift."""

from collections.abc import Mapping
from typing import Literal, assert_never

from crux_contracts.judge.corroboration import explained
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.run_errors import NOT_RUN, failed_run, unverified_device
from crux_contracts.model.criteria import Criteria, Limits
from crux_contracts.model.observation import Observation
from crux_contracts.outcome import RIGHT, Outcome, unmeasured
from crux_contracts.parity.drift import drift_of, drift_outcome
from crux_contracts.parity.logits import parity_outcome, rows_of, summary_of

Figures = Literal["parity", "drift"]


def judge_figures(owes: Figures, criteria: Criteria, observations: Mapping[str, Observation]) -> Judgement:
    """The figures are in the subject's observation. A subject that is its own reference has no comparator."""
    seen, limits = observations.get(criteria.subject), criteria.limits or Limits()
    references = {name: _reference(observations.get(name)) for name in criteria.comparators}
    if seen is None:
        outcome = NOT_RUN
    else:
        unfit = failed_run(seen, criteria.lane) or _unscored(seen, references, observations)
        outcome = unfit or _held(owes, criteria, limits, seen)
    remarks = (shown,) if seen and (shown := figures_of(seen)) else ()
    if not outcome.correct:
        reasons = (f"{criteria.subject}: {outcome.why}",)
        return Judgement("RED" if outcome.measured else "UNJUDGED", outcome, references, reasons, remarks)
    if limits.min_cosine is None and limits.max_mean_kl is None:
        return Judgement("UNJUDGED", outcome, references, ("no threshold covers it",), remarks)
    return Judgement("GREEN", outcome, references, (), remarks)


def figures_of(seen: Observation) -> str | None:
    if seen.positions:
        return summary_of(rows_of(seen.positions))
    return str(drift_of(seen.drift)) if seen.drift else None


def _reference(seen: Observation | None) -> Outcome:
    return NOT_RUN if seen is None else failed_run(seen, None) or RIGHT


def _unscored(
    seen: Observation, references: Mapping[str, Outcome], observations: Mapping[str, Observation]
) -> Outcome | None:
    if failures := explained(references):
        return unmeasured(f"it has no reference ({'; '.join(failures)})")
    if any(seen.against is None or seen.against != observations[name].key for name in references):
        return unmeasured("its figures are not against this reference")
    return None


def _held(owes: Figures, criteria: Criteria, limits: Limits, seen: Observation) -> Outcome:
    match owes:
        case "parity":
            outcome = parity_outcome(rows_of(seen.positions), limits) if seen.positions else None
        case "drift":
            outcome = drift_outcome(seen.drift, criteria.turns, limits) if seen.drift else None
        case _:
            assert_never(owes)
    if outcome is None:
        return unmeasured("it gave no figures")
    return (outcome.correct and unverified_device(seen.device, criteria.lane)) or outcome
