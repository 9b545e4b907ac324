"""The report for a terminal: like a compiler's while findings are few, and folded by cause when many."""

from collections.abc import Sequence

from crux_contracts.findings import CellResult, CellState, Location, Report, Verdict
from crux_contracts.report.groups import NAMED_IN_FULL, Group, grouped, merged, named, placed, statement
from crux_contracts.report.matrix import Matrix, matrix
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.snippet import Sources, marked
from crux_contracts.report.terminal import Terminal, Tone, columns
from crux_contracts.report.view import View
from crux_contracts.report.wording import summary, verdict_word

_SCREEN = 40
_ONE_BY_ONE = 3
_MOST_VERBS = 8
_TONES: dict[CellState | Verdict, Tone] = {
    "passed": "good",
    "failed": "error",
    "missing": "warning",
    "pass": "good",
    "fail": "error",
    "declined": "warning",
}


def render(report: Report, view: View) -> str:
    terminal = Terminal(view)
    groups = grouped(report.findings)
    closing = _matrix(report.cells, terminal) if view.shows_matrix and report.cells else []
    closing += [line for note in report.notes for line in _note(note)]
    word = verdict_word(report.verdict, view.command)
    closing += terminal.wrap(summary(report), f"{word}: ", _TONES[report.verdict], hang=2)

    writer = _Writer(terminal, Sources(view.tree))
    findings = writer.in_full(groups) if len(groups) <= NAMED_IN_FULL else None
    if findings is None or (len(report.findings) > NAMED_IN_FULL and len(findings + closing) > _SCREEN):
        findings = writer.in_brief(groups)
    cells = _listed(report.cells, terminal) if view.lists_cells and report.cells else []
    return inert_in_logs("\n".join([*cells, *findings, *closing])) + "\n"


def _note(note: str) -> list[str]:
    """Notes keep their own layout: some are tables, and some are commands to paste."""
    return [one_line(line) for line in note.split("\n")]


def _listed(cells: Sequence[CellResult], terminal: Terminal) -> list[str]:
    width = max(len(cell.verdict) for cell in cells)
    lines = [
        f"{terminal.paint(one_line(cell.verdict).ljust(width), _TONES[cell.state])}  {one_line(cell.id)}"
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
    tones += [["frame", *(_TONES[tally.state] for tally in row)] for row in grid.rows.values()]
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


class _Writer:
    def __init__(self, terminal: Terminal, sources: Sources) -> None:
        self.terminal = terminal
        self.sources = sources

    def in_full(self, groups: Sequence[Group]) -> list[str]:
        """Each finding with its source line. Those that share a line, or are many, share a block."""
        lines: list[str] = []
        for group in groups:
            apart = len(group.locations) == len(group.findings) <= _ONE_BY_ONE
            for block in group.singly() if apart else [group]:
                lines += [*self._block(block), ""]
        return lines

    def in_brief(self, groups: Sequence[Group]) -> list[str]:
        lines: list[str] = []
        for group in groups:
            lines += self._heading(group) + self._members(group, with_places=False) + self._help(group, "  ")
        return lines

    def _block(self, group: Group) -> list[str]:
        places = group.locations
        one_place = len(places) == 1
        lines = self._heading(group)
        if one_place:
            lines += self._source(places[0], group.severity)
        return lines + self._members(group, with_places=not one_place) + self._help(group, "  = ")

    def _heading(self, group: Group) -> list[str]:
        count = len(group.findings)
        text = statement(group.findings[0]) if count == 1 else f"{count} x {group.headline}"
        return self.terminal.wrap(text, f"{group.severity}[{group.rule}]: ", group.severity, hang=2)

    def _source(self, place: Location, tone: Tone) -> list[str]:
        paint = self.terminal.paint
        gutter = " " * len(str(place.line))
        lines = [f"{gutter}{paint('-->', 'frame')} {one_line(str(place))}"]
        source = self.sources.line(place)
        if source and source.strip():
            shown, offset, length = marked(source, place.column, self.terminal.width - len(gutter) - 3)
            lines.append(f"{paint(f'{place.line} |', 'frame')} {shown}".rstrip())
            lines.append(f"{gutter} {paint('|', 'frame')} {' ' * offset}{paint('^' * length, tone)}")
        return lines

    def _members(self, group: Group, *, with_places: bool) -> list[str]:
        if len(group.findings) == 1:
            return []
        shown, rest = named(group)
        texts = [placed(finding) if with_places else statement(finding) for finding in shown]
        if rest:
            texts.append(rest)
        elif not with_places and (sentence := merged(texts)):
            texts = [sentence]
        return [line for text in texts for line in self.terminal.wrap(text, "  - ")]

    def _help(self, group: Group, indent: str) -> list[str]:
        return [line for hint in group.hints for line in self.terminal.advice(hint, f"{indent}help: ")]
