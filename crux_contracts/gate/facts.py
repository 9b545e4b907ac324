"""The facts that the shapes judge: of the release, each host, each owed cell, and each cell's receipts."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from crux_contracts.findings import Finding, Location
from crux_contracts.gate.known_failures import KnownFailures
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.judge.answers import CUT_OFF
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.parse import Loaded, parse_content
from crux_contracts.model.receipt import Receipt
from crux_contracts.model.surface import Surface
from crux_contracts.plan.owed import plan_release
from crux_contracts.project import paths
from crux_contracts.project.source import Changes, changes, idle_patterns
from crux_contracts.shacl.node import Facts, Node

_GIST_LENGTH = 90


_Faults = dict[str, tuple[Loaded[Receipt], str]]

_PREDICATES = ("numberedInOrder", "verdictsSupported", "modelHeld", "outputsKept", "filedByVersion")


def state_facts(
    results: CellResults, listing: Mapping[str, str] | None, known: KnownFailures, *, gate: bool
) -> list[Node]:
    """`listing` is today's source, against which a stale receipt's is compared."""
    if results.plan.profile is None:
        return []
    return [
        _release_node(results, listing),
        *(_host_node(results, host) for host in results.plan.hosts),
        *_cell_nodes(results, listing, known, gate=gate),
        *_history_nodes(results),
    ]


def _release_node(results: CellResults, listing: Mapping[str, str] | None) -> Node:
    project, plan = results.project, results.plan
    assert project.config and project.readiness and plan.profile_name
    source = project.config.value.subject.source
    idle = idle_patterns(listing, source) if listing is not None and source != "elsewhere" else []
    facts = {
        "version": project.version,
        "owesCells": bool(plan.cells),
        "idleSourcePattern": tuple(idle),
    }
    places = {
        "version": project.config.at("subject"),
        "owesCells": project.readiness.at("profiles", plan.profile_name),
        "idleSourcePattern": project.config.at("subject", "source"),
    }
    return Node("Release", "the release", facts, places.get)


def measure_command(results: CellResults, host: str) -> str:
    """`measure` does only what is missing, so the host and the profile say it all."""
    readiness, profile = results.project.readiness, results.plan.profile_name
    is_default = readiness is None or profile is None or profile == readiness.value.default
    return shlex.join(
        ["crux-contracts", "measure", "--host", host, *(() if is_default else ("--profile", str(profile)))]
    )


def _cell_nodes(
    results: CellResults, source: Mapping[str, str] | None, known: KnownFailures, *, gate: bool
) -> Iterator[Node]:
    commands = {host: measure_command(results, host) for host in results.plan.hosts}
    since = cache(partial(source_change, results, source))
    for record in results.records:
        cell, verdict = record.planned.cell, record.verdict
        notes, hint = None, commands[cell.host] if record.current is None else None
        if "source" in record.stale:
            moved = since(record.attempts[-1].value.inputs.source)
            notes = {"changed": spell_change(moved)}
            if record.stale == ("source",) and moved and not (moved.changed or moved.removed):
                hint = f"If the added files are not source, delete or git-ignore them. Otherwise: {hint}"
        elif gate and record.current and verdict != "GREEN":
            notes = {"verdict": why_not_green(record)}
            if record.judgement and record.judgement.subject.invalid_reason == CUT_OFF:
                hint = "If the reply only needed more room, raise the prompt's `max_tokens`."
            hint = known.near_miss(record) or hint
        kind = "KnownFailureCell" if cell.id in known.covered else "ReleaseCell"
        yield Node(
            kind if gate else "RecordedCell",
            cell.id,
            _facts(bool(record.attempts), record.stale, verdict if gate and record.current else None),
            partial(_locate, record),
            cell.id,
            notes,
            hint,
        )


def with_causes(findings: list[Finding], results: CellResults) -> list[Finding]:
    """Failed cells are told apart by what the subject did, so that text shows each fault once."""
    failed = {
        record.planned.cell.id: record.judgement.subject.why
        for record in results.records
        if record.judgement and record.judgement.subject.why
    }
    return [
        replace(finding, cause=_gist(failed[finding.cell]))
        if finding.rule in ("cell-failed", "cell-unmeasured") and finding.cell in failed
        else finding
        for finding in findings
    ]


def _gist(why: str) -> str:
    """An engine's own complaint repeats from cell to cell. A reply or a figure does not."""
    if why.startswith(("exit status", "refused")):
        return textwrap.shorten(why, _GIST_LENGTH, placeholder="...")
    return re.sub(r"[0-9][0-9.]*", "N", why.partition(":")[0])


def why_not_green(record: Record) -> str:
    if record.flake:
        flake = record.flake.value
        of_other = "" if flake.cell == record.planned.cell.id else f" of {flake.cell}"
        return f"the same build gave another result at attempt {flake.attempt}{of_other}, as {flake.version}"
    return "; ".join(record.judgement.reasons) if record.judgement else ""


@cache
def _facts(has_receipt: bool, changed: tuple[str, ...], verdict: str | None) -> Facts:
    recorded: Facts = {"hasReceipt": has_receipt, "changed": changed}
    return {**recorded, "verdict": verdict} if verdict else recorded


def _locate(record: Record, _predicate: str) -> Location:
    """A failure is at its receipt; a cell that is yet to be measured, at the line that owes it."""
    receipt = record.flake or record.current
    return receipt.at() if receipt else record.planned.owed_by


def source_change(
    results: CellResults, source: Mapping[str, str] | None, measured: str | None
) -> Changes | None:
    """None if the listing of the measured source was not kept."""
    blob = results.project.evidence.blob(measured) if measured else None
    try:
        listing = json.loads(blob) if blob else None
    except (ValueError, RecursionError):
        listing = None
    return changes(listing, source) if source is not None and isinstance(listing, dict) else None


def spell_change(moved: Changes | None) -> str:
    return "the listing of the measured source was not kept" if moved is None else str(moved)


def _host_node(results: CellResults, host: str) -> Node:
    project = results.project
    inventory = project.evidence.inventory(host)
    if inventory is None or inventory.value.host != host:
        declared = project.config.at("hosts", host, key=True) if project.config else Location(paths.CONFIG)
        hint = measure_command(results, host)
        return Node("MeasuredHost", f"host {host}", {"hasInventory": False}, lambda _: declared, hint=hint)
    facts = {"hasInventory": True, "surfaceChanged": _other_surface(results, host) is not None or None}
    return Node("MeasuredHost", f"host {host}", facts, lambda _: inventory.at("subject", "surface"))


def _other_surface(results: CellResults, host: str) -> str | None:
    """The digest of the command tree that the host measured, if that is not the snapshot's."""
    project = results.project
    inventory = project.evidence.inventory(host)
    if not (inventory and project.surface and project.config and project.config.value.subject.surface):
        return None
    measured = inventory.value.subject.surface or "unrecorded"
    return None if measured == project.surface.value.tree_digest() else measured


def underived_cells(results: CellResults) -> list[Finding]:
    """The cells that the measured subject owes beyond the snapshot's, where `derive` was skipped."""
    digests = {digest for host in results.plan.hosts if (digest := _other_surface(results, host))}
    if not digests:
        return []
    owed = {planned.cell.id for planned in results.plan.cells}
    findings = {
        planned.cell.id: Finding(
            "cell-underived",
            f"{planned.cell.id}: is owed by the measured subject, but not yet by the snapshot",
            planned.owed_by,
            cell=planned.cell.id,
        )
        for digest in sorted(digests)
        if (surface := _kept_surface(results, digest))
        for planned in plan_release(results.project, results.plan.profile_name, surface=surface).cells
        if planned.cell.id not in owed and planned.cell.id not in results.attempts
    }
    return list(findings.values())


def _kept_surface(results: CellResults, digest: str) -> Surface | None:
    loaded, _ = parse_content("surface.json", results.project.evidence.blob(digest) or b"", Surface)
    return loaded.value if loaded else None


def _history_nodes(results: CellResults) -> Iterator[Node]:
    """One for each cell that has receipts of the current version, owed by this profile or not."""
    project = results.project
    hosts = project.config.value.hosts if project.config else {}
    held = {host: one.value.models for host in hosts if (one := project.evidence.inventory(host))}
    records = {record.planned.cell.id: record for record in results.records}
    folder = "" if project.evidence.is_outside else f"{paths.RECEIPTS}/{project.version}/"
    holds_output = cache(project.evidence.holds_output)
    for cell_id, attempts in results.attempts.items():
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
        yield Node(
            "History", cell_id, _history_facts(tuple(faults)), partial(_locate_fault, faults), cell_id, notes
        )


def _is_held(receipt: Receipt, files: Sequence[ModelFile]) -> bool:
    """By digest or by name: a replaced file makes its cells stale, in whichever profile owes them."""
    return any(
        file.sha256 == receipt.inputs.model
        or f"/{receipt.host}/{file.file}/" in receipt.cell
        or (file.tiny and receipt.cell.endswith(f"/{receipt.host}/{file.tiny.family}/{file.tiny.quant}"))
        for file in files
    )


def _recomputed(record: Record, line: Loaded[Receipt]) -> str:
    """A stored verdict that cannot be verified is let stand, since it is never used."""
    job, receipt = record.planned.job, line.value
    judged = record.judgement.verdict if line is record.current and record.judgement else None
    if judged == receipt.verdict or not job.can_verify(receipt):
        return receipt.verdict
    return judged or judge_cell(job.criteria, receipt.observations).verdict


def _numbers(attempts: Sequence[Loaded[Receipt]]) -> str:
    return ", ".join(str(line.value.attempt) for line in attempts)


@cache
def _history_facts(broken: tuple[str, ...]) -> Facts:
    return {predicate: predicate not in broken for predicate in _PREDICATES}


def _locate_fault(faults: _Faults, predicate: str) -> Location | None:
    return faults[predicate][0].at() if predicate in faults else None
