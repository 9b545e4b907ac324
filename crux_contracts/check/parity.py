"""What holds between parity cells: hosts that measured the same thing agree."""

from collections.abc import Iterator

from crux_contracts.check.ledger import Ledger
from crux_contracts.findings import Finding
from crux_contracts.parity.logits import rows_of, worst_of
from crux_contracts.parity.records import Lowest, check_agreement
from crux_contracts.parity.thresholds import Thresholds
from crux_contracts.project import paths


def host_agreement(ledger: Ledger) -> list[Finding]:
    thresholds = ledger.project.files.load(paths.THRESHOLDS, Thresholds) if ledger.plan.profile else None
    return check_agreement(_lowest(ledger), thresholds.value) if thresholds else []


def _lowest(ledger: Ledger) -> Iterator[Lowest]:
    """A cell that did not pass is refused by itself."""
    for record in ledger.records:
        cell, job = record.obligation.cell, record.obligation.job
        if cell.kind != "parity" or record.current is None or record.verdict != "GREEN":
            continue
        worst = worst_of(rows_of(record.current.value.observations[job.criteria.subject].positions or []))
        if worst and worst.cosine is not None:
            about = (job.request.model, job.request.lane, *job.criteria.comparators)
            yield Lowest(cell.id, about, cell.host, job.request.model, worst.cosine, record.current.at)
