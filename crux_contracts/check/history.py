"""The facts that make a cell's receipts a true record, whatever they say of the subject."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from crux_contracts.check.ledger import Ledger, Record
from crux_contracts.findings import Location
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Receipt
from crux_contracts.project import paths
from crux_contracts.shacl.node import Facts, Node

_Faults = dict[str, tuple[Loaded[Receipt], str]]

_PREDICATES = ("numberedInOrder", "verdictsSupported", "modelHeld", "outputsKept", "filedByVersion")


def history_nodes(ledger: Ledger) -> Iterator[Node]:
    """One for each cell that has receipts of the current version, owed by this profile or not."""
    project = ledger.project
    hosts = project.config.value.hosts if project.config else {}
    held = {host: one.value.models for host in hosts if (one := project.evidence.inventory(host))}
    records = {record.obligation.cell.id: record for record in ledger.records}
    folder = "" if project.evidence.is_outside else f"{paths.RECEIPTS}/{project.version}/"
    holds_output = cache(project.evidence.holds_output)
    for cell_id, attempts in ledger.attempts.items():
        faults: _Faults = {}
        record, last = records.get(cell_id), attempts[-1]
        for number, line in enumerate(attempts, 1):
            receipt = line.value
            if receipt.attempt != number:
                faults.setdefault("numberedInOrder", (line, f"found {_numbers(attempts)}"))
            if not line.document.file.startswith(folder):
                faults["filedByVersion"] = (line, f"it says {receipt.version}")
            if record and (verdict := _recomputed(record, line)) != receipt.verdict:
                faults["verdictsSupported"] = (line, f"stored {receipt.verdict}, recomputed {verdict}")
            for engine, observation in receipt.observations.items():
                if observation.raw and not holds_output(observation.raw):
                    faults["outputsKept"] = (line, f"{engine}'s, {observation.raw[:12]}")
        model = last.value.inputs.model
        if record is None and model and not _is_held(last.value, held.get(last.value.host, [])):
            faults["modelHeld"] = (last, model[:12])
        notes = {predicate: note for predicate, (_, note) in faults.items()}
        yield Node("History", cell_id, _facts(tuple(faults)), partial(_locate, faults), cell_id, notes)


def _is_held(receipt: Receipt, files: Sequence[ModelFile]) -> bool:
    """By digest or by name: a replaced file makes its cells stale, in whichever profile owes them."""
    return any(
        file.sha256 == receipt.inputs.model or f"/{receipt.host}/{file.file}/" in receipt.cell
        for file in files
    )


def _recomputed(record: Record, line: Loaded[Receipt]) -> str:
    """A verdict given under other criteria, or by an earlier judge, cannot be checked, and is never used."""
    job, receipt = record.obligation.job, line.value
    if receipt.criteria != job.criteria_digest or receipt.is_of_earlier_protocol:
        return receipt.verdict
    if line is record.current and record.judgement:
        return record.judgement.verdict
    return judge_cell(job.criteria, receipt.observations).verdict


def _numbers(attempts: Sequence[Loaded[Receipt]]) -> str:
    return ", ".join(str(line.value.attempt) for line in attempts)


@cache
def _facts(broken: tuple[str, ...]) -> Facts:
    return {predicate: predicate not in broken for predicate in _PREDICATES}


def _locate(faults: _Faults, predicate: str) -> Location | None:
    return faults[predicate][0].at() if predicate in faults else None
