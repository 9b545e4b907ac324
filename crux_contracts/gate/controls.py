"""Controls: prompts which show that a run could tell right from wrong. Without them it has no verdict."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crux_contracts.gate.results import CellResults, Record
from crux_contracts.judge.answers import answer_outcome
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation, TestRun
from crux_contracts.model.receipt import CellVerdict


class Control(NamedTuple):
    """One judged control cell. `negative_passed` is what `negative_passes` said of it."""

    cell: str
    model: str
    verdict: CellVerdict
    negative_passed: bool = False


def broken_controls(results: CellResults) -> list[str]:
    asked = [record for record in results.records if record.planned.job.criteria.owes == "answer"]
    controls = [_control(record) for record in asked if record.planned.is_control]
    unproven = [
        f"the negative control of {record.planned.cell.id} was not run"
        for record in asked
        if record.planned.is_control and _negative_code_unrun(record)
    ]
    return [*why_declined(map(_model, asked), controls), *unproven]


def _model(record: Record) -> str:
    cell = record.planned.cell
    return f"{cell.model.file if cell.model else '-'} on {cell.host}"


def _control(record: Record) -> Control:
    cell, prompt, criteria = record.planned.cell, record.planned.prompt, record.planned.job.criteria
    if not (record.current and record.judgement and prompt and prompt.negative):
        return Control(cell.id, _model(record), "UNJUDGED")
    verdict, seen = record.judgement.verdict, record.current.value.observations
    passed = verdict == "GREEN" and negative_passes(
        criteria, seen, prompt.negative, seen[criteria.subject].negative_tests
    )
    return Control(cell.id, _model(record), verdict, passed)


def _negative_code_unrun(record: Record) -> bool:
    job = record.planned.job
    if record.current is None or record.verdict != "GREEN" or job.request.tests is None:
        return False
    run = record.current.value.observations[job.criteria.subject].negative_tests
    return run is None or run.outcome == "sandbox_unavailable"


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


def why_declined(models: Iterable[str], controls: Iterable[Control]) -> list[str]:
    """Why a run in which `models` were asked for answers proves nothing. Empty if its controls hold."""
    controls = list(controls)
    controlled = {control.model for control in controls}
    return [
        *(f"{model} has no positive control" for model in dict.fromkeys(models) if model not in controlled),
        *(f"every engine got the control {one.cell} wrong" for one in controls if one.verdict == "ALL_WRONG"),
        *(f"the negative control of {one.cell} passes" for one in controls if one.negative_passed),
    ]
