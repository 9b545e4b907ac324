"""What a run reports. A wrong answer is a measurement, and fails the gate and not the run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from crux_contracts.check.ledger import Record
from crux_contracts.findings import Finding, Report
from crux_contracts.measure.machine import Lost


def summarise(
    records: Sequence[Record],
    findings: Sequence[Finding],
    *,
    measured: int = 0,
    reused: int = 0,
    lost: Mapping[str, Lost] = {},
) -> Report:
    """`records` are the selected cells as they stand afterwards."""
    fresh = sum(not record.needs_measuring for record in records)
    if measured:
        note = f"measured {measured} of the {len(records)} selected cells"
        note += f", reusing {reused} comparator observations" if reused else ""
    elif fresh == len(records) and not any(finding.severity == "error" for finding in findings):
        note = f"nothing to measure: all {fresh} selected cells have a fresh receipt"
        note = (
            note
            if records
            else "nothing to measure: there are more shards than models, and this one has none"
        )
    else:
        note = "nothing was measured"
    return Report(
        findings=[*findings, *_losses(records, lost), *_outcomes(records, lost)],
        cells=[record.result for record in records],
        details={"measured": measured, "reused": reused},
        notes=[note],
    )


def _losses(records: Sequence[Record], lost: Mapping[str, Lost]) -> Iterator[Finding]:
    owed_by = {lost[one.result.id]: one.obligation.owed_by for one in records if one.result.id in lost}
    for loss, count in Counter(lost.values()).items():
        yield Finding(loss.rule, f"{loss.why}; {count} cells were not measured", owed_by[loss])


def _outcomes(records: Sequence[Record], lost: Mapping[str, Lost]) -> Iterator[Finding]:
    for record in records:
        cell, verdict = record.obligation.cell.id, record.verdict
        if verdict == "GREEN" or cell in lost:
            continue
        where = record.current.at() if record.current else record.obligation.owed_by
        why = "; ".join(record.judgement.reasons) if record.judgement else "it has no fresh receipt"
        if record.needs_measuring:
            yield Finding("measurement-incomplete", f"{cell}: {why}", where, cell=cell)
        else:
            why = "it passes, but failed before with this same build" if record.flake else why
            message = f"{cell} is {verdict}: {why}"
            yield Finding("measured-failure", message, where, "warning", cell, cause=f"measured as {verdict}")
