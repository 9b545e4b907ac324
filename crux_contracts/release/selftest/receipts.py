"""Damage to native receipts: deleted, duplicated, stale, swapped and falsified."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from crux_contracts.documents.document import Step
from crux_contracts.entry_points import failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.gate.known_failures import KnownFailures
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.criteria import CheckCase, Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.model.receipt import Receipt
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.project.receipt_file import Attempt
from crux_contracts.release.selftest.damage import DELETED, OTHER_DIGEST, Damage, Edits, changed, encode

Data = dict[str, Any]
Rewrite = Callable[[Data], list[Data]]
"""What stands in place of one line of a receipts file."""

Rewrites = Mapping[Attempt, Rewrite]


def receipt_damages(results: CellResults) -> Iterator[Damage]:
    files = results.project.evidence.files
    covered = KnownFailures(results).covered
    for record in results.records:
        known = _unknown_failures(record) if record.planned.cell.id in covered else ()
        for kind, rewrites in (*_rewrites(results, record), *known):
            yield _damage(kind, record, partial(_edits, files, rewrites))
        yield from _lost_outputs(record, files)
    for one, other in pairwise(record for record in results.records if record.current):
        if _asked(one) != _asked(other):
            rewrites = {
                **_each(one, ["cell"], other.planned.cell.id),
                **_each(other, ["cell"], one.planned.cell.id),
            }
            yield _damage("receipts-swapped", one, partial(_edits, files, rewrites))


def _asked(record: Record) -> tuple[str, str]:
    return record.planned.cell.host, record.current.job.request if record.current else ""


def _damage(kind: str, record: Record, edits: Callable[[], Edits]) -> Damage:
    cell, line = record.planned.cell, record.current or record.attempts[-1]
    what = cell.verb if cell.kind == "check" else cell.kind
    variety = f"{what} {record.planned.job.criteria.owes} {record.verdict}"
    return Damage(kind, cell.id, edits, line.at, cell.id, variety=variety)


def _edits(files: Files, rewrites: Rewrites) -> Edits:
    by_line = {(line.file.path, line.line): rewrite for line, rewrite in rewrites.items()}
    return {
        file: encode(
            file,
            [
                data
                for document in files.documents(file)
                for data in by_line.get(document.locate()[:2], lambda same: [same])(document.data)
            ],
        )
        for file in {file for file, _ in by_line}
    }


def _setting(path: Sequence[Step], value: Any) -> Rewrite:
    return lambda data: [changed(data, path, value)]


def _each(record: Record, path: Sequence[Step], value: Any) -> Rewrites:
    return dict.fromkeys(record.attempts, _setting(path, value))


def _rewrites(results: CellResults, record: Record) -> Iterator[tuple[str, Rewrites]]:
    if not record.attempts:
        return
    first, last = record.attempts[0], record.attempts[-1]
    yield "receipt-deleted", dict.fromkeys(record.attempts, lambda _: [])
    yield "receipt-duplicated", {last: lambda data: [data, data]}
    yield "receipt-renumbered", {last: _setting(["attempt"], last.number + 2)}
    yield "receipt-of-another-version", _each(record, ["version"], f"{last.value.version}.1")
    yield "receipt-without-observations", {last: _setting(["observations"], DELETED)}
    if [one.number for one in record.attempts].count(1) == 1 < last.number and first.number == 1:
        yield "earlier-attempt-deleted", {first: lambda _: []}
    if record.current is None:
        return
    yield from _staled(results, record, record.current.value)
    stored = record.current.value
    if record.planned.job.can_verify(stored) and record.judgement:
        lie = "RED" if record.judgement.verdict == "GREEN" else "GREEN"
        if stored.verdict != lie:
            yield "verdict-flipped", {record.current: _setting(["verdict"], lie)}
    entries = results.project.readiness.value.known_failures if results.project.readiness else []
    may_fail = any(entry.flaky and entry.names(record.planned.cell.ids) for entry in entries)
    if record.verdict == "GREEN" and not (may_fail or (record.judgement and record.judgement.is_vacuous)):
        yield from _falsified(record, record.current)


def _unknown_failures(record: Record) -> Iterator[tuple[str, Rewrites]]:
    criteria = record.planned.job.criteria
    for kind, fields in (
        ("known-failure-fails-otherwise", {"fault": "a fault that nobody has seen", "exceeded": None}),
        ("known-failure-unmeasured", {"refused": "skipped"}),
    ):
        if record.current:
            yield kind, {record.current: partial(_observed, criteria, {criteria.subject: fields})}


def _staled(results: CellResults, record: Record, receipt: Receipt) -> Iterator[tuple[str, Rewrites]]:
    for name, digest in receipt.inputs:
        if isinstance(digest, str) and (name != "source" or results.source is not None):
            yield f"stale-{name}", _each(record, ["inputs", name], OTHER_DIGEST)
    yield "stale-protocol", _each(record, ["protocol"], "0.1")
    yield "receipt-of-another-host", _each(record, ["host"], f"not-{receipt.host}")
    for engine in record.planned.job.criteria.comparators:
        lines = [line for line in record.attempts if engine in line.value.observations]
        yield "stale-pin", dict.fromkeys(lines, _setting(["observations", engine, "pin"], "another build"))
        yield "stale-comparator", _each(record, ["inputs", "comparators", engine], OTHER_DIGEST)
        yield "comparator-deleted", dict.fromkeys(lines, _setting(["observations", engine], DELETED))


def _falsified(record: Record, line: Attempt) -> Iterator[tuple[str, Rewrites]]:
    criteria = record.planned.job.criteria
    for kind, fields in _failures(criteria, line.value.observations[criteria.subject]):
        yield kind, {line: partial(_observed, criteria, {criteria.subject: fields})}
    if criteria.owes in ("answer", "check") and criteria.comparators and criteria.corroboration != "oracle":
        silence = {engine: {"refused": "not installed"} for engine in criteria.comparators}
        yield "comparators-silent", {line: partial(_observed, criteria, silence)}
    if criteria.limits and criteria.comparators:
        failed = {engine: {"status": 1} for engine in criteria.comparators}
        yield "reference-failed", {line: partial(_observed, criteria, failed)}
    if criteria.oracle and criteria.comparators:
        everyone = dict.fromkeys(line.value.observations, _reply(criteria, criteria.oracle.counterexample()))
        yield "everyone-wrong", {line: partial(_observed, criteria, everyone)}

    def crashed(data: Data) -> Data:
        return _observed(criteria, {criteria.subject: {"status": -11}}, data)[0]

    # With other criteria named, the stored verdict cannot be shown false. It must still not be believed.
    yield "pass-forged", {line: lambda data: [crashed(data) | {"verdict": "GREEN", "criteria": OTHER_DIGEST}]}
    if line is record.attempts[-1]:
        yield (
            "retried-until-green",
            {line: lambda data: [crashed(data), data | {"attempt": data["attempt"] + 1}]},
        )


def _observed(criteria: Criteria, changes: Mapping[str, Data], data: Data) -> list[Data]:
    """The receipt of a run that went this way, with the verdict that `measure` would have stored."""
    seen = {engine: fields | changes.get(engine, {}) for engine, fields in data["observations"].items()}
    judged = judge_cell(criteria, {engine: Observation.model_validate(one) for engine, one in seen.items()})
    return [data | {"observations": seen, "verdict": judged.stored_verdict}]


def _reply(criteria: Criteria, text: str) -> Data:
    return {"text": text, "turns": [text] * criteria.turns, "tests": None}


def _failures(criteria: Criteria, seen: Observation) -> Iterator[tuple[str, Data]]:
    yield "subject-crashed", {"status": -11}
    yield "exit-status-changed", {"status": 0 if seen.status else 1}
    yield "exit-status-null", {"status": None}
    yield "subject-timed-out", {"exceeded": "time"}
    yield "subject-skipped", {"refused": "skipped"}
    if override := criteria.overrides.get(criteria.subject):
        yield "parity-gate-skipped", {"stderr": f"{override.announcement}1"}
    if criteria.check and not (criteria.variant and criteria.variant.is_control):
        yield from _counterexamples(criteria.check, seen)
    if criteria.oracle:
        yield "answer-wrong", _reply(criteria, criteria.oracle.counterexample())
        yield "answer-degenerate", _reply(criteria, "!" * 32)
        yield "answer-empty", _reply(criteria, "")
        finish = "stop" if criteria.finish == "length" else "length"
        yield "answer-cut-off", {"finish": finish, "finish_reason": finish}
        if criteria.min_prompt_tokens:
            yield "prompt-truncated", {"prompt_tokens": criteria.min_prompt_tokens - 1}
        if seen.tests:
            yield "code-tests-failed", {"tests": {"digest": seen.tests.digest, "outcome": "tests_failed"}}
    yield from _false_figures(criteria, seen)
    if criteria.lane == "gpu":
        yield "fell-back-to-cpu", {"device": {"lane": "cpu", "known_by": "log", "fell_back": True}}
        yield "device-unknown", {"device": None}
    if criteria.owes == "http-refusal":
        yield "refusal-answered", {"fault": None}
    if criteria.owes == "output":
        yield "output-digest-null", {"output_sha256": None}


def _counterexamples(case: CheckCase, good: Observation) -> Iterator[tuple[str, Data]]:
    """A check that gives none is left undamaged, and so is named as one that was not shown able to fail."""
    try:
        faulty = case.check.counterexamples_of(case.request, good)
        examples = {kind: bad.model_dump() for kind, bad in faulty.items()}
    except Exception as error:
        raise CannotJudge(failure_of(case.name, error)) from error
    yield from examples.items() or [(f"{case.name}-without-a-counterexample", {})]


def _false_figures(criteria: Criteria, seen: Observation) -> Iterator[tuple[str, Data]]:
    data = seen.model_dump(include={"positions", "drift"})
    if rows := data["positions"]:
        yield "parity-cosine-null", changed(data, ["positions", 0, "cosine"], None)
        yield "parity-far-off", {"positions": [row | {"cosine": -1.0, "kl": 99.0} for row in rows]}
        yield "parity-position-repeated", {"positions": [*rows, rows[-1]]}
        yield (
            "parity-cut-short",
            {"positions": rows[: criteria.limits.min_tokens - 1] if criteria.limits else []},
        )
    if data["drift"]:
        yield "drift-far-off", changed(data, ["drift", 0, "tokens", 0, "kl"], 1e6)
        yield "drift-prompt-differs", changed(data, ["drift", 0, "prompt_tokens"], 0)
        yield "drift-reply-dropped", {"drift": data["drift"][1:]}


def _lost_outputs(record: Record, files: Files) -> Iterator[Damage]:
    for line in filter(None, [record.current]):
        for _, raw in line.outputs:
            blob = posixpath.join(posixpath.dirname(line.file.path), paths.BLOBS, raw)
            if files.tree.exists(blob):
                yield _damage("raw-output-deleted", record, partial(dict, {blob: None}))
                yield _damage("raw-output-altered", record, partial(dict, {blob: b"altered"}))
