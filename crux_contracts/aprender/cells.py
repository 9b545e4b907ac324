"""Each owed cell with its receipt rows, and the facts of those rows.

The join starts from the cells, so a row that fits none is not graded. There may be a million cells, so
those with equal facts are grouped.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple, assert_never

from crux_contracts.aprender.formats import SHAPES
from crux_contracts.aprender.host_receipt import CellRow, HostReceipt
from crux_contracts.aprender.plan import RequiredHost
from crux_contracts.aprender.release import Release
from crux_contracts.findings import CellResult, Finding, Location
from crux_contracts.model.context_rungs import DECLARED
from crux_contracts.model.parse import Loaded
from crux_contracts.plan.cell import COMPARES_OUTPUT, Cell
from crux_contracts.shacl.apply import Alike, apply_shapes
from crux_contracts.shacl.node import Node


class Row(NamedTuple):
    values: CellRow
    receipt: Loaded[HostReceipt]
    position: int
    fresh: bool

    @property
    def location(self) -> Location:
        return self.receipt.at("cells", self.position)


class OwedCell(NamedTuple):
    """`owed_by` is the ladder's line for the model, or else for the host."""

    cell: Cell
    owed_by: Location
    rows: tuple[Row, ...]


class Join(NamedTuple):
    """`unkeyed` holds, by host, the rows that cannot say which cell they measured."""

    cells: list[OwedCell]
    unkeyed: dict[str, list[Row]]
    orphan_rows: int


def join_rows(release: Release, hosts: Sequence[RequiredHost], cells: Sequence[Cell]) -> Join:
    is_derived = release.options.surface is not None
    indexes = {host.name: _RowIndex(release, host, is_derived=is_derived) for host in hosts}
    joined = [indexes[cell.host].claim(cell) for cell in cells]
    written = sum(len(receipt.value.cells) for host in hosts for receipt in host.receipts)
    unkeyed = {name: index.unkeyed for name, index in indexes.items()}
    return Join(joined, unkeyed, written - sum([len(owed.rows) for owed in joined]))


class _RowIndex:
    """One host's rows by key. Few keys have a second row, so only those get a list."""

    def __init__(self, release: Release, host: RequiredHost, *, is_derived: bool) -> None:
        self._host = host
        self._is_derived = is_derived
        self._first: dict[Hashable, Row] = {}
        self._further: dict[Hashable, list[Row]] = {}
        self.unkeyed: list[Row] = []
        for receipt in host.receipts:
            self._add(receipt, release.is_fresh(receipt.value))

    def claim(self, cell: Cell) -> OwedCell:
        """A row is taken, not shared: it is evidence for one cell at most."""
        model, rung = cell.model, cell.rung
        key: Hashable = cell.id
        if model and rung and not self._is_derived:
            key = model.sha256, cell.verb, cell.thinking, rung.id
        row = self._first.pop(key, None)
        rows = () if row is None else (row, *self._further[key]) if key in self._further else (row,)
        return OwedCell(cell, self._host.owed_by(cell), rows)

    def _add(self, receipt: Loaded[HostReceipt], fresh: bool) -> None:
        lower = cache(str.lower)
        for position, values in enumerate(receipt.value.cells):
            row = Row(values, receipt, position, fresh)
            key: Hashable = None
            if self._is_derived:
                key = values.get("cell_id")
            elif digest := values.get("sha256"):
                key = lower(digest), values.get("verb"), values.get("thinking"), values.get("context")
            if not key:
                self.unkeyed.append(row)
            elif self._first.setdefault(key, row) is not row:
                self._further.setdefault(key, []).append(row)


_Kind = Literal["FixedCell", "GeneratingCell", "RefusalCell", "ProbeCell", "EffectCell"]
_Green = dict[str, tuple[str | bool, ...]]

_TRUE = (True,)
_PASSED: _Green = {"verdict": ("pass",), "fresh": _TRUE}
_ANSWERED: _Green = _PASSED | {
    "backend": ("cuda",),
    "fallback": (False,),
    "contextMet": _TRUE,
    "thinkOk": _TRUE,
    "answered": _TRUE,
}
_GREEN: dict[_Kind, _Green] = {
    "FixedCell": _ANSWERED,
    "GeneratingCell": _ANSWERED | {"f2Measured": _TRUE},
    "RefusalCell": {"verdict": ("refused",), "fresh": _TRUE, "arithmeticNamed": _TRUE},
    "ProbeCell": {"verdict": ("pass", "refused"), "fresh": _TRUE},
    "EffectCell": _PASSED | {"outputRecorded": _TRUE},
}
"""The facts of each kind's row, with the values that make it GREEN. The shapes say why a row is not."""

_MEASURE = "Add each cell's row to its host's receipt; `crux-contracts plan` lists the cells."

_RowFacts = tuple[str | bool | None, ...]
_Groups = dict[tuple[_Kind, tuple[_RowFacts, ...]], list[OwedCell]]


def judge_cells(cells: Sequence[OwedCell], others: Sequence[Node]) -> tuple[list[Finding], list[CellResult]]:
    """What the shapes find in the cells and in `others`, and each cell's result."""
    groups = _grouped(cells)
    findings = apply_shapes(SHAPES, [*others, *(_alike(*key, members) for key, members in groups.items())])
    refused = {finding.cell for finding in findings if finding.severity == "error"}
    return findings, _results(cells, refused | _not_green(groups))


def cell_results(cells: Sequence[OwedCell]) -> list[CellResult]:
    return _results(cells, _not_green(_grouped([owed for owed in cells if owed.rows])))


def _not_green(groups: _Groups) -> set[str]:
    return {owed.cell.id for key, members in groups.items() if not _is_green(*key) for owed in members}


def _is_green(kind: _Kind, rows: Sequence[_RowFacts]) -> bool:
    owed = _GREEN[kind].values()
    return len(rows) == 1 and all(value in right for value, right in zip(rows[0], owed, strict=True))


def _grouped(cells: Sequence[OwedCell]) -> _Groups:
    groups: _Groups = defaultdict(list)
    for owed in cells:
        cell, _, rows = owed
        kind = _kind(cell)
        if len(rows) == 1:
            groups[kind, (_row_facts(kind, cell, rows[0]),)].append(owed)
        else:
            groups[kind, tuple(_row_facts(kind, cell, row) for row in rows)].append(owed)
    return groups


def _alike(kind: _Kind, rows: Sequence[_RowFacts], cells: Sequence[OwedCell]) -> Alike:
    facts = {"row": tuple(dict(zip(_GREEN[kind], row, strict=True)) for row in rows)}

    def member(owed: OwedCell) -> Node:
        notes, hint = (_Notes(owed), None) if rows else (None, _MEASURE)
        return Node(kind, owed.cell.id, facts, lambda _: owed.owed_by, owed.cell.id, notes, hint)

    return Alike(kind, facts, lambda: map(member, cells))


def _results(cells: Sequence[OwedCell], refused: Container[str | None]) -> list[CellResult]:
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


def lowered(verdict: str | None) -> str | None:
    return verdict.lower() if verdict else None


def _kind(cell: Cell) -> _Kind:
    if not cell.fits:
        return "RefusalCell"
    if cell.kind == "fixed":
        return "FixedCell"
    if cell.kind in COMPARES_OUTPUT:
        return "EffectCell"
    return "GeneratingCell" if cell.generates else "ProbeCell"


def _row_facts(kind: _Kind, cell: Cell, row: Row) -> _RowFacts:
    """The values of the kind's facts, in their order."""
    values = row.values
    verdict = lowered(values.get("verdict"))
    match kind:
        case "FixedCell" | "GeneratingCell":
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
        case "ProbeCell":
            return verdict, row.fresh
        case "EffectCell":
            return verdict, row.fresh, values.get("output_sha256") is not None
        case "RefusalCell":
            required, total = values.get("required_bytes"), row.receipt.value.gpu_mem_total_bytes
            return verdict, row.fresh, required is not None and total is not None and required > total
    assert_never(kind)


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
