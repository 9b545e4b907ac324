"""aprender's CRUX receipt, judged again from the answers that it holds."""

from collections.abc import Iterator, Mapping

from crux_contracts.aprender.crux.formats import Answer, CruxPrompt, CruxReceipt
from crux_contracts.aprender.crux.rules import (
    SUBJECT,
    Recomputed,
    Rejudged,
    Tester,
    as_one_turn,
    criteria_for,
    faulted,
    held_to_its_lane,
    reasons_to_decline,
    record_findings,
    rejudged,
)
from crux_contracts.findings import Finding
from crux_contracts.judge.answers import spoken
from crux_contracts.judge.code_blocks import last_code_block, tests_digest
from crux_contracts.model.observation import Observation, TestRun
from crux_contracts.model.oracle import Oracle
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import CellVerdict
from crux_contracts.model.request import Lane
from crux_contracts.project.files import Files


def check(loaded: Loaded[CruxReceipt], files: Files, *, gate: bool) -> list[Finding]:
    """An honestly recorded RED is valid evidence. Whether it refuses a release is the gate's business."""
    return list(recompute(loaded).findings)


def recompute(
    loaded: Loaded[CruxReceipt], prompts: Mapping[str, CruxPrompt] = {}, tester: Tester | None = None
) -> Recomputed:
    """The receipt's `cells` in order, then its `deterministic`. `prompts` take the place of its own oracles.

    Without a `tester` nothing is run, and a program's stored `correct` stands for its test run.
    """
    receipt = loaded.value
    later_rules = any(cell.reasons is not None or cell.oracle for cell in receipt.cells)
    cells = [_cell(loaded, index, later_rules, prompts, tester) for index in range(len(receipt.cells))]
    cells += [_deterministic(loaded, index, later_rules) for index in range(len(receipt.deterministic))]
    declined, summary = reasons_to_decline(cells), receipt.summary
    if summary.certified not in (True, None):
        declined.append(f"its prompts are not certified: {summary.certified}")
    findings = [*record_findings(cells), *_foreign_cells(loaded, cells)]
    findings = findings or list(_false_summary(loaded, cells, bool(declined)))
    if summary.verdict == "DECLINE" and not declined:
        declined.append(f"it declined itself: {summary.declined_because}")
    if summary.cells not in (None, len(receipt.cells)):
        message = f"its summary counts {summary.cells} cells, and it holds {len(receipt.cells)}"
        findings.append(Finding("crux-receipt-partial", message, loaded.at("summary", "cells"), "warning"))
    return Recomputed(cells, findings, declined)


def _cell(
    loaded: Loaded[CruxReceipt],
    index: int,
    later_rules: bool,
    prompts: Mapping[str, CruxPrompt],
    tester: Tester | None,
) -> Rejudged:
    receipt = loaded.value
    cell, summary = receipt.cells[index], receipt.summary
    key, prompt = cell.key, prompts.get(cell.key.prompt_id)
    oracle, asked = (prompt or cell).our_oracle(), prompt.asked if prompt else []
    observations = {
        name: as_one_turn(_observation(name, answer, receipt.backend, later_rules, oracle), asked)
        for name, answer in cell.engines.items()
        if not answer.missing
    }
    planted = summary.negative_controls.get(key.verb)
    negative = planted.planted if planted and planted.prompt_id == key.prompt_id else None
    result = rejudged(
        key,
        key.verb,
        loaded.at("cells", index, "verdict"),
        criteria_for("answer", list(observations), later_rules, oracle, asked),
        observations,
        lane=receipt.backend,
        negative=prompt.negative if prompt else negative,
        tester=tester,
        model_format=cell.format,
    )
    control = cell.positive_control or key.prompt_id in summary.controls or bool(prompt and prompt.control)
    result = result._replace(stored=cell.verdict, control=control)
    # The certification is not in the receipt, so what it refused cannot be shown to be wrong.
    uncertified = [why for why in cell.reasons or () if "certif" in why or "admit" in why]
    return (
        result._replace(verdict="RED", reasons=uncertified) if uncertified and not result.lacking else result
    )


def _observation(
    name: str, answer: Answer, lane: Lane, later_rules: bool, oracle: Oracle | None
) -> Observation:
    refused = (answer.why or "no exit status").removeprefix("refused: ") if answer.rc is None else None
    said, _, flaw = spoken(answer.answer or "")
    tests = None
    if oracle and (owed := oracle.code_tests()) and (code := last_code_block(said or "")):
        digest = tests_digest(code, owed.entry, owed.tests)
        tests = TestRun(digest=digest, outcome="passed" if answer.correct else "tests_failed")
    seen = Observation(refused=refused, status=answer.rc, text=answer.answer, turns=answer.turns, tests=tests)
    if answer.backend:
        seen = held_to_its_lane(name, seen, lane, answer.backend.ran, bool(answer.backend.fell_back))
    else:
        seen = held_to_its_lane(
            name, seen, lane, None if name == SUBJECT else (answer.reported or {}).get("device")
        )
    if later_rules and name != SUBJECT and not answer.version:
        seen = faulted(seen, "no version is recorded")
    # A fault of the protocol leaves no trace but this. A stored word may fail an engine, never pass one.
    if answer.answered is False and not (answer.answer and flaw):
        seen = faulted(seen, answer.why or "it is recorded as not having answered")
    return seen


def _deterministic(loaded: Loaded[CruxReceipt], index: int, later_rules: bool) -> Rejudged:
    """The receipt keeps no ids or bytes, only where each reference parts from the subject."""
    entry = loaded.value.deterministic[index]
    references = {name: one for name, one in entry.references.items() if one.produced}
    reasons = [
        f"{SUBJECT} and {name} differ"
        + ("" if one.first_difference is None else f" at {one.first_difference}")
        for name, one in references.items()
        if not one.equal or one.first_difference is not None
    ]
    verdict: CellVerdict = "RED" if reasons else "GREEN"
    if not references:
        verdict, reasons = "RED" if later_rules else "UNJUDGED", ["no reference gave a value"]
    location = loaded.at("deterministic", index, "verdict")
    return Rejudged(entry.key, entry.kind, verdict, location, reasons, stored=entry.verdict)


def _foreign_cells(loaded: Loaded[CruxReceipt], cells: list[Rejudged]) -> Iterator[Finding]:
    for cell in cells:
        if cell.key.host != loaded.value.host:
            message = f"{cell.id} is in a receipt of {loaded.value.host}"
            yield Finding("crux-cell-foreign", message, cell.location, cell=cell.id)


def _false_summary(loaded: Loaded[CruxReceipt], cells: list[Rejudged], declined: bool) -> Iterator[Finding]:
    stored = loaded.value.summary.verdict
    is_red = any(cell.verdict == "RED" for cell in cells)
    recomputed = "RED" if is_red else "DECLINE" if declined else "PASS"
    is_decidable = not any(cell.lacking for cell in cells)
    if is_decidable and stored not in (None, recomputed) and "RED" in (stored, recomputed):
        message = f"the run's verdict: stored {stored}, recomputed {recomputed}"
        yield Finding("crux-verdict-unsupported", message, loaded.at("summary", "verdict"))
