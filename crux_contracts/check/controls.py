"""Whether the controls hold, for each model on each host. A run without them has no verdict."""

from crux_contracts.check.ledger import Ledger, Record
from crux_contracts.judge.controls import Control, negative_passes, why_declined


def broken_controls(ledger: Ledger) -> list[str]:
    asked = [record for record in ledger.records if record.obligation.job.criteria.owes == "answer"]
    controls = [_control(record) for record in asked if record.obligation.is_control]
    unproven = [
        f"the negative control of {record.obligation.cell.id} was not run"
        for record in asked
        if record.obligation.is_control and _negative_code_unrun(record)
    ]
    return [*why_declined(map(_model, asked), controls), *unproven]


def _model(record: Record) -> str:
    cell = record.obligation.cell
    return f"{cell.model.file if cell.model else '-'} on {cell.host}"


def _control(record: Record) -> Control:
    cell, prompt, criteria = record.obligation.cell, record.obligation.prompt, record.obligation.job.criteria
    if not (record.current and record.judgement and prompt and prompt.negative):
        return Control(cell.id, _model(record), "UNJUDGED")
    verdict, seen = record.judgement.verdict, record.current.value.observations
    passed = verdict == "GREEN" and negative_passes(
        criteria, seen, prompt.negative, seen[criteria.subject].negative_tests
    )
    return Control(cell.id, _model(record), verdict, passed)


def _negative_code_unrun(record: Record) -> bool:
    job = record.obligation.job
    if record.current is None or record.verdict != "GREEN" or job.request.tests is None:
        return False
    run = record.current.value.observations[job.criteria.subject].negative_tests
    return run is None or run.outcome == "sandbox_unavailable"
