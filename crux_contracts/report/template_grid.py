"""The cells that test a chat format, as a grid: templates by cases."""

from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.findings import CellResult

_CHECKS = ("echo", "parse", "render")


class TemplateGrid(NamedTuple):
    """By template and case, its cell. A template has none for a case that it cannot write."""

    cases: list[str]
    rows: dict[str, dict[str, CellResult]]


def template_grid(cells: Sequence[CellResult]) -> TemplateGrid:
    own = [cell for cell in cells if cell.verb in _CHECKS and cell.id.startswith(f"{cell.verb}/")]
    has_hosts = len({cell.host for cell in own}) > 1
    rows: dict[str, dict[str, CellResult]] = {}
    for cell in own:
        case = cell.id.removeprefix(f"{cell.verb}/{cell.host}/{cell.model}")
        rows.setdefault(f"{cell.model} on {cell.host}" if has_hosts else str(cell.model), {})[
            cell.verb + case
        ] = cell
    cases = dict.fromkeys(case for row in sorted(rows.values(), key=len, reverse=True) for case in row)
    return TemplateGrid(sorted(cases, key=lambda case: case.split("/")[:2]), rows)
