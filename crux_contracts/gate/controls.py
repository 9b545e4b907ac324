"""Controls: prompts which show that a run could tell right from wrong. Without them it has no verdict."""

from collections.abc import Iterable
from typing import NamedTuple

from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.receipt import CellVerdict


class Control(NamedTuple):
    """One judged control cell. `negative_passed` is what `negative_passes` said of it."""

    cell: str
    model: str
    verdict: CellVerdict
    negative_passed: bool = False


def broken_controls(results: CellResults) -> list[str]:
    asked = [record for record in results.records if record.planned.job.criteria.owes == "answer"]
    controls = [record for record in asked if record.planned.is_control]
    unproven = [
        f"the negative control of {record.planned.cell.id} was not run"
        for record in controls
        if record.negative == "not run" and record.verdict == "GREEN"
    ]
    return [*why_declined(map(_model, asked), map(_control, controls)), *unproven]


def _model(record: Record) -> str:
    cell = record.planned.cell
    return f"{cell.model.file if cell.model else '-'} on {cell.host}"


def _control(record: Record) -> Control:
    cell, prompt = record.planned.cell, record.planned.prompt
    if not (record.judgement and prompt and prompt.negative):
        return Control(cell.id, _model(record), "UNJUDGED")
    return Control(cell.id, _model(record), record.judgement.verdict, record.negative == "passes")


def why_declined(models: Iterable[str], controls: Iterable[Control]) -> list[str]:
    """Why a run in which `models` were asked for answers proves nothing. Empty if its controls hold."""
    controls = list(controls)
    controlled = {control.model for control in controls}
    return [
        *(f"{model} has no positive control" for model in dict.fromkeys(models) if model not in controlled),
        *(f"every engine got the control {one.cell} wrong" for one in controls if one.verdict == "ALL_WRONG"),
        *(f"the negative control of {one.cell} passes" for one in controls if one.negative_passed),
    ]
