"""The facts about each owed cell: whether it has a fresh receipt and, at the gate, its verdict."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from crux_contracts.check.known_failures import KnownFailures
from crux_contracts.check.ledger import Ledger, Record
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.answers import CUT_OFF
from crux_contracts.project.source import Changes, changes
from crux_contracts.shacl.node import Facts, Node

_GIST_LENGTH = 90


def measure_command(ledger: Ledger, host: str) -> str:
    """`measure` does only what is missing, so the host and the profile say it all."""
    readiness, profile = ledger.project.readiness, ledger.plan.profile_name
    is_default = readiness is None or profile is None or profile == readiness.value.default
    return shlex.join(
        ["crux-contracts", "measure", "--host", host, *(() if is_default else ("--profile", str(profile)))]
    )


def cell_nodes(
    ledger: Ledger, source: Mapping[str, str] | None, known: KnownFailures, *, gate: bool
) -> Iterator[Node]:
    """`source` is today's listing, against which a stale receipt's is compared."""
    commands = {host: measure_command(ledger, host) for host in ledger.plan.hosts}
    since = cache(partial(source_change, ledger, source))
    for record in ledger.records:
        cell, verdict = record.obligation.cell, record.verdict
        notes, hint = None, commands[cell.host] if record.current is None else None
        if "source" in record.stale:
            moved = since(record.attempts[-1].value.inputs.source)
            notes = {"changed": spell_change(moved)}
            if record.stale == ("source",) and moved and not (moved.changed or moved.removed):
                hint = f"If what was added is no source, delete it or let git ignore it. Else: {hint}"
        elif gate and record.current and verdict != "GREEN":
            notes = {"verdict": why_not_green(record)}
            if record.judgement and record.judgement.subject.invalid_reason == CUT_OFF:
                hint = "If the reply was on its way to an end, raise the prompt's `max_tokens`."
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


def with_causes(findings: list[Finding], ledger: Ledger) -> list[Finding]:
    """Failed cells are told apart by what the subject did, so that text shows each fault once."""
    failed = {
        record.obligation.cell.id: record.judgement.subject.why
        for record in ledger.records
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
        of_other = "" if flake.cell == record.obligation.cell.id else f" of {flake.cell}"
        return f"the same build did otherwise at attempt {flake.attempt}{of_other}, as {flake.version}"
    return "; ".join(record.judgement.reasons) if record.judgement else ""


@cache
def _facts(has_receipt: bool, changed: tuple[str, ...], verdict: str | None) -> Facts:
    recorded: Facts = {"hasReceipt": has_receipt, "changed": changed}
    return {**recorded, "verdict": verdict} if verdict else recorded


def _locate(record: Record, _predicate: str) -> Location:
    """A failure is at its receipt; a cell that is yet to be measured, at the line that owes it."""
    receipt = record.flake or record.current
    return receipt.at() if receipt else record.obligation.owed_by


def source_change(ledger: Ledger, source: Mapping[str, str] | None, measured: str | None) -> Changes | None:
    """None if the listing of the measured source was not kept."""
    blob = ledger.project.evidence.blob(measured) if measured else None
    try:
        listing = json.loads(blob) if blob else None
    except (ValueError, RecursionError):
        listing = None
    return changes(listing, source) if source is not None and isinstance(listing, dict) else None


def spell_change(moved: Changes | None) -> str:
    return "the listing of the measured source was not kept" if moved is None else str(moved)
