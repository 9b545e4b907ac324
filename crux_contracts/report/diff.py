"""The report of `diff`, with the evidence: each figure's history, and a failed cell's two answers."""

from dataclasses import replace
from typing import Any

from crux_contracts.gate.figures import with_releases
from crux_contracts.release.diff import Diff
from crux_contracts.report.detail import Answer, CellDetail, Examined
from crux_contracts.report.native_detail import NativeDetails

_MOST_FAILURES = 20


def examine(diff: Diff) -> Examined:
    report = diff.report
    describe = NativeDetails(diff.new, report.covered, diff.old)
    regressed = {one.cell for one in report.findings if one.rule == "cell-regressed"}
    figures = with_releases(diff.new, diff.old.project.evidence)
    regressed -= {one.cell for one in figures}  # Its figure says it all.
    failed = [cell for cell in report.cells if cell.state == "failed" and cell.id in regressed]
    details = {
        "figures": [one.data for one in figures],
        "failures": [_failure(cell.id, describe(cell)) for cell in failed[:_MOST_FAILURES]],
    }
    return Examined(replace(report, details={**report.details, **details}), describe)


def _failure(cell: str, detail: CellDetail) -> dict[str, Any]:
    now = detail.answers[0]
    asked = detail.request or now.command or " / ".join(turn.content for turn in detail.prompt)
    before = next((answer for answer in detail.answers if answer.is_previous), None)
    return {
        "cell": cell,
        "request": asked,
        "before": before and _said(before),
        "now": _said(now),
        "why": now.why,
    }


def _said(answer: Answer) -> str | None:
    return answer.text or answer.facts.get("received")
