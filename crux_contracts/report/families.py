"""The cells on tiny models as a grid: families by hosts."""

from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.findings import CellResult


class FamilyGrid(NamedTuple):
    """By family and host, the cell of each type of weights."""

    hosts: list[str]
    rows: dict[str, dict[str, dict[str, CellResult]]]


def family_grid(cells: Sequence[CellResult]) -> FamilyGrid:
    own = [cell for cell in cells if cell.verb == "architectures" and cell.id.startswith("architectures/")]
    grid = FamilyGrid(sorted({cell.host for cell in own}), {})
    for cell in own:
        family, quant = cell.id.split("/")[-2:]
        grid.rows.setdefault(family, {host: {} for host in grid.hosts})[cell.host][quant] = cell
    return grid
