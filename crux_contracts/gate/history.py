"""The facts about each cell's attempts: that none is missing, altered or out of place."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from crux_contracts.findings import Location
from crux_contracts.gate.gaps import lost_failures, open_gaps
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.inventory import ModelFile
from crux_contracts.project import paths
from crux_contracts.project.receipt_file import Attempt
from crux_contracts.shacl.apply import Alike
from crux_contracts.shacl.node import Facts, Node

_Faults = dict[str, tuple[Attempt, str]]

_PREDICATES = ("numberedInOrder", "verdictsSupported", "modelHeld", "outputsKept", "filedByVersion")


def history_nodes(results: CellResults) -> Iterator[Node | Alike]:
    """One for each cell that has receipts of the current version, owed by this profile or not."""
    project = results.project
    hosts = project.config.value.hosts if project.config else {}
    held = {host: one.value.models for host in hosts if (one := project.evidence.inventory(host))}
    digests = {(host, file.sha256) for host, files in held.items() for file in files}
    # The cases of a check may share one receipt from before protocol 1.2.
    records: dict[str, list[Record]] = {}
    for owed in (one for one in results.records if one.attempts):
        records.setdefault(owed.attempts[0].cell, []).append(owed)
    copies = {copy.cell: copy for copy in results.flakes.lost}
    folder = "" if project.evidence.is_outside else f"{paths.RECEIPTS}/{project.version}/"
    sound = []
    unowed: list[Record | None] = [None]
    pairs = (
        (filed, attempts, one)
        for filed, attempts in results.attempts.items()
        for one in records.get(filed) or unowed
    )
    for filed, attempts, record in pairs:
        cell, last = record.planned.cell.id if record else filed, attempts[-1]
        faults = _of_owed(results, record, copies) if record else _of_unowed(attempts)
        for attempt in attempts:
            if not attempt.file.path.startswith(folder):
                faults["filedByVersion"] = attempt, f"it says {attempt.version}"
        is_gone = record is None and last.model and (last.host, last.model) not in digests
        if is_gone and not _is_named(last, held.get(last.host, [])):
            faults["modelHeld"] = last, (last.model or "")[:12]
        if faults:
            yield _node(cell, faults)
        else:
            sound.append(cell)
    if sound:
        yield Alike("History", _facts(()), lambda: (_node(cell, {}) for cell in sound))


def _of_owed(results: CellResults, record: Record, copies: Mapping[str, Attempt]) -> _Faults:
    """Only the attempt that counts needs its raw output, since no verdict is worked out from that."""
    faults: _Faults = {}
    attempts, current = record.attempts, record.current
    if current and (lost := lost_failures(attempts, current.job)):
        how = "failed" if lost[0].measured_at else "may have failed"
        note = f"attempt {lost[0].attempt} {how} on this build, so restore it or measure a new build"
        faults["numberedInOrder"] = current, f"{_numbers(attempts)}; {note}"
    elif gaps := open_gaps(attempts):
        faults["numberedInOrder"] = next(one for one in attempts if one.number >= gaps[0]), _numbers(attempts)
    if copy := copies.get(attempts[0].cell):
        faults["numberedInOrder"] = (
            copy,
            f"only a copy is left of attempt {copy.number}, which was {copy.verdict}",
        )
    if record.unsupported:
        attempt, verdict = record.unsupported
        faults["verdictsSupported"] = attempt, f"stored {attempt.verdict}, recomputed {verdict}"
    if current and current.outputs:
        for engine, digest in results.project.evidence.lost_outputs(current):
            faults["outputsKept"] = current, f"{engine}'s, {digest[:12]}"
    return faults


def _of_unowed(attempts: Sequence[Attempt]) -> _Faults:
    """No run of this profile would close a gap here, so it counts only if it may hide a failure."""
    if lost_failures(attempts, attempts[-1].job):
        return {"numberedInOrder": (attempts[-1], _numbers(attempts))}
    return {}


def _is_named(attempt: Attempt, files: Sequence[ModelFile]) -> bool:
    """A replaced file makes its cells stale, in whichever profile owes them."""
    return any(
        f"/{attempt.host}/{file.file}/" in attempt.cell
        or (file.tiny and attempt.cell.endswith(f"/{attempt.host}/{file.tiny.family}/{file.tiny.quant}"))
        for file in files
    )


def _numbers(attempts: Sequence[Attempt]) -> str:
    return f"found {', '.join(str(one.number) for one in attempts)}"


def _node(cell: str, faults: _Faults) -> Node:
    notes = {predicate: note for predicate, (_, note) in faults.items()}
    return Node("History", cell, _facts(tuple(faults)), partial(_locate, faults), cell, notes)


@cache
def _facts(broken: tuple[str, ...]) -> Facts:
    return {predicate: predicate not in broken for predicate in _PREDICATES}


def _locate(faults: _Faults, predicate: str) -> Location | None:
    return faults[predicate][0].at() if predicate in faults else None
