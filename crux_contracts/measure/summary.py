"""What a run reports. A wrong answer is a measurement, and fails the gate and not the run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.gate.results import Record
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
    if measured:
        note = f"wrote a receipt for {measured} of the {len(records)} selected cells"
        note += f", reusing {reused} comparator observations" if reused else ""
    elif lost or has_errors(findings):
        note = "nothing was measured"
    elif records:
        note = f"nothing to measure: all {len(records)} selected cells have a fresh receipt"
    else:
        note = "nothing to measure: the selected cells are all in other shards"
    return Report(
        findings=[*findings, *_losses(records, lost), *_outcomes(records, lost)],
        cells=[record.result for record in records],
        details={"measured": measured, "reused": reused},
        notes=[note],
        cells_must_pass=False,
    )


def _losses(records: Sequence[Record], lost: Mapping[str, Lost]) -> Iterator[Finding]:
    owed_by = {lost[one.result.id]: one.planned.owed_by for one in records if one.result.id in lost}
    for loss, count in Counter(lost.values()).items():
        yield Finding(loss.rule, f"{loss.why}; {count} cells were not measured", owed_by[loss])


def _outcomes(records: Sequence[Record], lost: Mapping[str, Lost]) -> Iterator[Finding]:
    for record in records:
        cell, verdict = record.planned.cell.id, record.verdict
        if verdict == "GREEN" or cell in lost:
            continue
        where, judgement = record.planned.owed_by, record.judgement
        why = "; ".join(judgement.reasons) if judgement else "it has no fresh receipt"
        if record.needs_measuring:
            lacks_comparator = judgement is not None and judgement.subject.measured
            cause = "lacks a comparator's answer" if lacks_comparator else "the subject could not be measured"
            yield Finding("measurement-incomplete", f"{cell}: {why}", where, cell=cell, cause=cause)
        else:
            why = "it passes, but failed before with this same build" if record.flake else why
            message = f"{cell} is {verdict}: {why}"
            yield Finding("measured-failure", message, where, "warning", cell, cause=f"measured as {verdict}")
