"""Mending receipt files before a run. Nothing that may record a failure is ever taken out."""

from collections.abc import Collection, Sequence

from crux_contracts.documents.reader import LFS_POINTER
from crux_contracts.findings import Finding, Location
from crux_contracts.gate.results import CellResults
from crux_contracts.measure.store import Store
from crux_contracts.model.parse import parse
from crux_contracts.model.receipt import Receipt
from crux_contracts.project.receipt_file import FAILURE, Attempt, read_line

_REQUIRED = {field.alias or name for name, field in Receipt.model_fields.items() if field.is_required()}
_OF_A_LATER_RELEASE = {"schema-unknown", "key-unknown"}


def is_damaged(results: CellResults, hosts: Collection[str]) -> bool:
    return bool(_lost(results, hosts) or _broken_files(results))


def mend(results: CellResults, hosts: Collection[str], store: Store) -> list[Finding]:
    """Sets broken lines aside and puts lost failures back. Each change is a warning."""
    lost, findings = _lost(results, hosts), []
    binaries = [one.encode() for found in results.project.evidence.inventories for one in found.binaries]

    def divide(lines: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        broken = [line for line in lines if _is_broken(line)]
        text = b"".join(broken)
        hides_failure = len(FAILURE.findall(text)) > len(lost) and any(one in text for one in binaries)
        if hides_failure or text.startswith(LFS_POINTER.encode()):
            return list(lines), []
        taken = set(broken)
        return [line for line in lines if line not in taken], broken

    for path in _broken_files(results):
        if blob := store.set_aside(path, divide):
            message = f"its damaged lines were moved to {blob}"
            findings.append(Finding("evidence-mended", message, Location(path), "warning"))
    for copy in lost:
        store.restore(copy.value)
        message = f"{copy.cell}: its failed attempt {copy.number} was missing, and was put back from its copy"
        findings.append(Finding("evidence-mended", message, copy.at(), "warning", copy.cell))
    return findings


def _lost(results: CellResults, hosts: Collection[str]) -> list[Attempt]:
    """Of owed cells and of damaged files, since the receipts of a model that has left may be deleted."""
    written = set(results.project.evidence.releases(results.project.version or "")[-1].copies)
    lost = [copy for copy in results.flakes.lost if copy.host in hosts and copy in written]
    owed = {planned.cell.id for planned in results.plan.cells} if lost else set()
    broken = {path.rpartition(".")[0] for path in _broken_files(results)}
    return [copy for copy in lost if copy.cell in owed or copy.file.path.rpartition(".")[0] in broken]


def _broken_files(results: CellResults) -> list[str]:
    store = results.project.evidence.stores[-1]
    errors = (
        one for one in store.files.findings if one.severity == "error" and one.rule != "file-unreadable"
    )
    faulty = {one.location.file for one in errors if one.location}
    return [path for path in store.receipt_files if path in faulty]


def _is_broken(line: bytes) -> bool:
    """A line that a later release of ours may have written is not."""
    documents, findings = read_line("", line, 1)
    mistakes = [one for document in documents for one in parse(document, Receipt)[1]]
    is_whole = all(isinstance(one.data, dict) and one.data.keys() >= _REQUIRED for one in documents)
    is_ours = not any(one.rule == "schema-unknown" for one in mistakes)
    return (
        bool(findings)
        or (is_ours and not is_whole)
        or any(one.rule not in _OF_A_LATER_RELEASE for one in mistakes)
    )
