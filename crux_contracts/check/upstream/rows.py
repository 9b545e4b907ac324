"""The join of owed cells and receipt rows. It starts from the cells: a row that fits none is not graded."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from crux_contracts.findings import Location
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.host_receipt import CellRow, HostReceipt
from crux_contracts.plan.cell import Cell
from crux_contracts.plan.upstream import RequiredHost
from crux_contracts.project.upstream import Release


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
    keyed = {host.name: _rows_by_key(release, host, is_derived=is_derived) for host in hosts}
    unkeyed = {name: rows.pop(None, []) for name, rows in keyed.items()}
    by_name = {host.name: host for host in hosts}
    joined = []
    for cell in cells:
        key: Hashable = cell.id
        if not is_derived and cell.model and cell.rung:
            key = cell.model.sha256, cell.verb, cell.thinking, cell.rung.id
        # A row is taken, not shared: it is evidence for one cell at most.
        rows = tuple(keyed[cell.host].pop(key, ()))
        joined.append(OwedCell(cell, by_name[cell.host].owed_by(cell), rows))
    written = sum(len(receipt.value.cells) for host in hosts for receipt in host.receipts)
    return Join(joined, unkeyed, written - sum(len(owed.rows) for owed in joined))


def _rows_by_key(release: Release, host: RequiredHost, *, is_derived: bool) -> dict[Hashable, list[Row]]:
    rows: dict[Hashable, list[Row]] = {}
    for receipt in host.receipts:
        fresh = release.is_fresh(receipt.value)
        for position, values in enumerate(receipt.value.cells):
            key: Hashable = None
            if is_derived:
                key = values.get("cell_id") or None
            elif digest := values.get("sha256"):
                key = digest.lower(), values.get("verb"), values.get("thinking"), values.get("context")
            rows.setdefault(key, []).append(Row(values, receipt, position, fresh))
    return rows
