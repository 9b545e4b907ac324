"""The negative control: a reply that is known to be wrong, put in place of the subject's."""

from collections.abc import Mapping
from typing import Literal

from crux_contracts.judge.answers import answer_outcome
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation, TestRun
from crux_contracts.plan.planned import PlannedCell

Negative = Literal["fails", "passes", "not run"]


def try_negative(planned: PlannedCell, observations: Mapping[str, Observation]) -> Negative:
    """For a control that is GREEN."""
    criteria, negative = planned.job.criteria, planned.prompt and planned.prompt.negative
    run = observations[criteria.subject].negative_tests
    if negative and negative_passes(criteria, observations, negative, run):
        return "passes"
    is_unrun = planned.job.has_tests and (run is None or run.outcome == "sandbox_unavailable")
    return "not run" if is_unrun else "fails"


def negative_passes(
    criteria: Criteria, observations: Mapping[str, Observation], negative: str, tests: TestRun | None = None
) -> bool:
    """Whether the subject would have been right had its last reply been `negative`. It must not be.

    A program is right only by a test run, so for a code oracle give the run of `negative` as `tests`.
    """
    own = observations.get(criteria.subject)
    if own is None or criteria.oracle is None:
        return False
    swapped = {
        "text": negative,
        "turns": [*own.turns[:-1], negative] if own.turns else None,
        "reasoning": "a thought" if criteria.thinking else None,  # so that only the oracle can fail it
        "tests": tests or own.tests,
    }
    return answer_outcome(criteria, criteria.oracle, own.model_copy(update=swapped)).correct
