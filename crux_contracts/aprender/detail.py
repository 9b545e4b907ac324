"""A cell of aprender's layout in full. Its rows record sizes and a verdict, and no prompt or reply."""

from collections.abc import Sequence

from crux_contracts.aprender.cells import OwedCell, Row
from crux_contracts.findings import CellResult
from crux_contracts.plan.cell import Cell
from crux_contracts.report.detail import Answer, CellDetail, facts

_SHOWN_ELSEWHERE = (
    "cell_id",
    "sha256",
    "file",
    "verb",
    "thinking",
    "context",
    "backend",
    "fallback",
    "reason",
)


class AprenderDetails:
    def __init__(self, cells: Sequence[OwedCell]) -> None:
        self._cells = {owed.cell.id: owed for owed in cells}

    def __call__(self, result: CellResult) -> CellDetail:
        cell, owed_by, rows = self._cells[result.id]
        passed = result.state == "passed"
        return CellDetail(
            owed_because=_because(cell),
            owed_by=owed_by,
            must_show=f"exactly one fresh row {_must_show(cell)}",
            receipt=rows[0].location if rows else None,
            answers=[_answer(row, passed=passed) for row in rows],
            reasons=["its row shows what is owed"] if passed else [],
        )


def _because(cell: Cell) -> str:
    if cell.model is None:
        return f"the ladder requires {cell.host}, and `{cell.verb}` is a command of the surface"
    return f"the ladder requires {cell.host}, where every model owes `{cell.verb}`"


def _must_show(cell: Cell) -> str:
    if not cell.fits:
        return "that is a refusal, and names more memory than the host has"
    if cell.kind in ("base", "effect", "sampling"):
        return "that passes, with the digest of its output"
    if cell.kind != "fixed" and not cell.generates:
        return "that passes or is a refusal"
    needs = ["that passes on CUDA with no fallback", "an answer"]
    if cell.rung:
        size = f"{cell.rung.tokens} tokens" if cell.rung.tokens else "size unknown"
        needs.append(f"a prompt that fills the {cell.rung.id} rung ({size})")
    if cell.thinking == "on":
        needs.append("a closed think block")
    if cell.kind != "fixed":
        needs.append("a CPU reference from this build")
    return ", ".join(needs)


def _answer(row: Row, *, passed: bool) -> Answer:
    values = row.values
    fallback = {True: "after a fallback", False: "with no fallback", None: "fallback not stated"}
    backend, reason = values.get("backend"), values.get("reason")
    return Answer(
        "apr",
        "right" if passed else "not accepted",
        None if reason is None else str(reason),
        None,
        facts(
            {"fresh": row.fresh}
            | {key: value for key, value in values.items() if key not in _SHOWN_ELSEWHERE}
        ),
        device=f"{backend}, {fallback[values.get('fallback')]}, according to the row" if backend else None,
    )
