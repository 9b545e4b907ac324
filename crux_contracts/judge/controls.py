"""Controls, which show that a run could tell right from wrong. Without them it has no verdict."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crux_contracts.judge.answers import answer_standing
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation, TestRun
from crux_contracts.model.receipt import CellVerdict


class Control(NamedTuple):
    """One judged control cell. `negative_passed` is what `negative_passes` said of it."""

    cell: str
    model: str
    verdict: CellVerdict
    negative_passed: bool = False


def negative_passes(
    criteria: Criteria, observations: Mapping[str, Observation], negative: str, tests: TestRun | None = None
) -> bool:
    """Whether the subject would have been right had its last reply been `negative`. It must not be.

    A program is right only by a test run, so for a code oracle give the run of `negative` as `tests`.
    """
    own = observations.get(criteria.subject)
    if own is None or criteria.oracle is None:
        return False
    planted = {
        "text": negative,
        "turns": [*own.turns[:-1], negative] if own.turns else None,
        "reasoning": "planted" if criteria.thinking else None,  # so that only the oracle can fail it
        "tests": tests or own.tests,
    }
    return answer_standing(criteria, criteria.oracle, own.model_copy(update=planted)).correct


def why_declined(models: Iterable[str], controls: Iterable[Control]) -> list[str]:
    """Why a run in which `models` were asked for answers proves nothing. Empty if its controls hold."""
    controls = list(controls)
    controlled = {control.model for control in controls}
    return [
        *(f"{model} has no positive control" for model in dict.fromkeys(models) if model not in controlled),
        *(f"every engine got the control {one.cell} wrong" for one in controls if one.verdict == "ALL_WRONG"),
        *(f"the negative control of {one.cell} passes" for one in controls if one.negative_passed),
    ]
