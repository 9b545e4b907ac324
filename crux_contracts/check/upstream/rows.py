"""The join of owed cells and receipt rows. It starts from the cells: a row that fits none is not graded."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from crux_contracts.aprender.host_receipt import CellRow, HostReceipt
from crux_contracts.aprender.plan import RequiredHost
from crux_contracts.aprender.release import Release
from crux_contracts.findings import Location
from crux_contracts.model.parse import Loaded
from crux_contracts.plan.cell import Cell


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
