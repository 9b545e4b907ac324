"""The report for a terminal: like a compiler's while findings are few, and folded by cause when many."""

from collections.abc import Sequence

from crux_contracts.findings import CellResult, Report
from crux_contracts.report.diagnostics import in_brief, in_full
from crux_contracts.report.groups import NAMED_IN_FULL, grouped
from crux_contracts.report.matrix import Matrix, matrix
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.snippet import Sources
from crux_contracts.report.terminal import TONES, Terminal, Tone, columns
from crux_contracts.report.view import View
from crux_contracts.report.wording import summary, verdict_word

_SCREEN = 40
_LOG_WIDTH = 80
_MOST_VERBS = 8


def render(report: Report, view: View) -> str:
    terminal = Terminal(view.color, view.width)
    groups = grouped(report.findings)
    closing = _matrix(report.cells, terminal) if view.shows_matrix and report.cells else []
    closing += [line for note in report.notes for line in _note(note)]
    word = verdict_word(report.verdict, view.command)
    if report.declined is None and terminal.width >= _LOG_WIDTH:  # so that `tail -1` gets all of it
        closing.append(terminal.paint(f"{word}: ", TONES[report.verdict]) + summary(report))
    else:
        closing += terminal.wrap(summary(report), f"{word}: ", TONES[report.verdict], hang=2)

    few = len(report.findings) <= NAMED_IN_FULL
    findings = in_full(groups, terminal, Sources(view.tree)) if len(groups) <= NAMED_IN_FULL else None
    if findings is None or (not few and len(findings + closing) > _SCREEN):
        findings = in_brief(groups, terminal)
    cells = _listed(report.cells, terminal) if view.lists_cells and report.cells else []
    return inert_in_logs("\n".join([*cells, *findings, *closing])) + "\n"


def _note(note: str) -> list[str]:
    """Notes keep their own layout: some are tables, and some are commands to paste."""
    return [one_line(line) for line in note.split("\n")]


def _listed(cells: Sequence[CellResult], terminal: Terminal) -> list[str]:
    width = max(len(cell.verdict) for cell in cells)
    lines = [
        f"{terminal.paint(one_line(cell.verdict).ljust(width), TONES[cell.state])}  {one_line(cell.id)}"
        for cell in cells
    ]
    return [*lines, ""]


def _matrix(cells: Sequence[CellResult], terminal: Terminal) -> list[str]:
    """The grid with as many verbs as fit."""
    most = _MOST_VERBS
    while True:
        grid = matrix(cells, most)
        table = _table(grid)
        widths = [max(map(columns, column)) for column in zip(*table, strict=True)]
        most = len(grid.verbs) - 1
        if not most or sum(widths) + 2 * len(grid.verbs) <= terminal.width:
            break
    tones: list[list[Tone]] = [["frame"] * len(widths)]
    tones += [["frame", *(TONES[tally.state] for tally in row)] for row in grid.rows.values()]
    return [
        "  ".join(
            terminal.paint(text, tone) + " " * (width - columns(text))
            for text, tone, width in zip(row, row_tones, widths, strict=True)
        ).rstrip()
        for row, row_tones in zip(table, tones, strict=True)
    ]


def _table(grid: Matrix) -> list[list[str]]:
    body = [[one_line(name), *map(str, row)] for name, row in grid.rows.items()]
    return [["passed/owed", *map(one_line, grid.verbs)], *body]
