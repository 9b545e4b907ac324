"""The facts of each owed cell. There may be a million cells, so those with equal facts are grouped."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from crux_contracts.check.node import Node
from crux_contracts.check.shacl.apply import Alike
from crux_contracts.check.upstream.facts import lowered
from crux_contracts.check.upstream.rows import OwedCell, Row
from crux_contracts.findings import CellResult, Finding
from crux_contracts.model.context_rungs import DECLARED
from crux_contracts.model.upstream.host_receipt import CellRow
from crux_contracts.plan.cell import COMPARES_OUTPUT, Cell

_ANSWER = ("verdict", "fresh", "backend", "fallback", "contextMet", "thinkOk", "answered")
_PREDICATES = {
    "FixedCell": _ANSWER,
    "GeneratingCell": (*_ANSWER, "f2Measured"),
    "RefusalCell": ("verdict", "fresh", "arithmeticNamed"),
    "ProbeCell": ("verdict", "fresh"),
    "EffectCell": ("verdict", "fresh", "outputRecorded"),
}

_MEASURE = "Add each cell's row to its host's receipt; `crux-contracts plan` lists the cells."

_RowFacts = tuple[str | bool | None, ...]


def cell_nodes(cells: Sequence[OwedCell]) -> list[Alike]:
    groups: dict[tuple[str, tuple[_RowFacts, ...]], list[OwedCell]] = defaultdict(list)
    for owed in cells:
        cell, _, rows = owed
        kind = _kind(cell)
        if len(rows) == 1:
            groups[kind, (_row_facts(kind, cell, rows[0]),)].append(owed)
        else:
            groups[kind, tuple(_row_facts(kind, cell, row) for row in rows)].append(owed)
    return [_alike(kind, rows, members) for (kind, rows), members in groups.items()]


def _alike(kind: str, rows: Sequence[_RowFacts], cells: Sequence[OwedCell]) -> Alike:
    facts = {"row": tuple(dict(zip(_PREDICATES[kind], row, strict=True)) for row in rows)}

    def member(owed: OwedCell) -> Node:
        notes, hint = (_Notes(owed), None) if rows else (None, _MEASURE)
        return Node(kind, owed.cell.id, facts, lambda _: owed.owed_by, owed.cell.id, notes, hint)

    return Alike(kind, facts, lambda: map(member, cells))


def cell_results(cells: Sequence[OwedCell], findings: Sequence[Finding]) -> list[CellResult]:
    refused = {finding.cell for finding in findings if finding.severity == "error"}
    results = []
    for cell, _, rows in cells:
        file = cell.model.file if cell.model else None
        if not rows:
            results.append(CellResult(cell.id, "missing", "MISSING", cell.host, cell.verb, file))
        elif cell.id not in refused:
            results.append(CellResult(cell.id, "passed", "GREEN", cell.host, cell.verb, file))
        else:
            verdict = "RED" if any(row.fresh for row in rows) else "STALE"
            results.append(CellResult(cell.id, "failed", verdict, cell.host, cell.verb, file))
    return results


def _kind(cell: Cell) -> str:
    if not cell.fits:
        return "RefusalCell"
    if cell.kind == "fixed":
        return "FixedCell"
    if cell.kind in COMPARES_OUTPUT:
        return "EffectCell"
    return "GeneratingCell" if cell.generates else "ProbeCell"


def _row_facts(kind: str, cell: Cell, row: Row) -> _RowFacts:
    """The values of the kind's predicates, in their order."""
    values = row.values
    verdict = lowered(values.get("verdict"))
    if kind == "ProbeCell":
        return verdict, row.fresh
    if kind == "EffectCell":
        return verdict, row.fresh, values.get("output_sha256") is not None
    if kind == "RefusalCell":
        required, total = values.get("required_bytes"), row.receipt.value.gpu_mem_total_bytes
        return verdict, row.fresh, required is not None and total is not None and required > total
    answer = (
        verdict,
        row.fresh,
        values.get("backend"),
        values.get("fallback"),
        _context_met(cell, values),
        cell.thinking != "on" or values.get("think_closed") is True,
        bool(values.get("answer_chars")),
    )
    return answer if kind == "FixedCell" else (*answer, _reference_measured(row))


def _context_met(cell: Cell, values: CellRow) -> bool:
    if cell.rung is None:
        return True
    prompt = values.get("prompt_tokens")
    # A prompt of the model's whole length would leave no room to answer, so there the budget counts too.
    budget = values.get("max_tokens") if cell.rung.id == DECLARED else 0
    if prompt is None or budget is None or cell.rung.tokens is None:
        return False
    return prompt + budget >= cell.rung.tokens


def _reference_measured(row: Row) -> bool:
    source, binary = row.values.get("f2_source"), row.values.get("f2_receipt_binary_sha")
    is_own = binary is not None and binary.lower() == row.receipt.value.apr_sha
    return source == "fresh" or (source == "receipt" and is_own)


class _Notes(Mapping[str, str]):
    """What the rows really say, worked out only for a cell that fails."""

    __slots__ = ("_owed",)

    def __init__(self, owed: OwedCell) -> None:
        self._owed = owed

    def __getitem__(self, predicate: str) -> str:
        describe = _DESCRIPTIONS[predicate]
        return ", ".join(
            dict.fromkeys(filter(None, (describe(self._owed.cell, row) for row in self._owed.rows)))
        )

    def __iter__(self) -> Iterator[str]:
        return iter(_DESCRIPTIONS)

    def __len__(self) -> int:
        return len(_DESCRIPTIONS)


def _place(_: Cell, row: Row) -> str:
    file, line, _column = row.location
    return f"{file.rpartition('/')[2]}:{line}"


def _tokens(cell: Cell, row: Row) -> str:
    prompt = row.values.get("prompt_tokens")
    if prompt is None or cell.rung is None:
        return ""
    budget = f" + {row.values.get('max_tokens') or 'unknown'}" if cell.rung.id == DECLARED else ""
    return f"{prompt}{budget} tokens of {cell.rung.tokens or 'an unknown length'}"


def _memory(_: Cell, row: Row) -> str:
    required = row.values.get("required_bytes")
    return "" if required is None else f"{required} bytes of {row.receipt.value.gpu_mem_total_bytes}"


_DESCRIPTIONS: dict[str, Callable[[Cell, Row], str]] = {
    "row": _place,
    "verdict": lambda _, row: row.values.get("verdict") or "",
    "backend": lambda _, row: row.values.get("backend") or "",
    "contextMet": _tokens,
    "arithmeticNamed": _memory,
}
