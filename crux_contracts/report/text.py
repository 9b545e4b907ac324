"""The report for a terminal: like a compiler's while findings are few, and folded by cause when many."""

import shlex
from collections.abc import Iterator, Sequence

from crux_contracts.documents.document import shorten
from crux_contracts.findings import CellResult, Finding, Report
from crux_contracts.report.formats import View
from crux_contracts.report.groups import (
    NAMED_IN_FULL,
    Group,
    grouped,
    merged,
    named,
    placed,
    statement,
    subject,
)
from crux_contracts.report.matrix import Matrix, matrix
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.terminal import TONES, Sources, Terminal, Tone, columns, source_lines
from crux_contracts.report.wording import EXPLAIN_CELL, FAILURE_PARTS, failures_in, summary, verdict_word

_SCREEN = 40
_LOG_WIDTH = 80
_MOST_VERBS = 8

_ONE_BY_ONE = 3


def render(report: Report, view: View) -> str:
    if view.command == "check" and report.cells:
        from crux_contracts.report.check import check_text

        return check_text(report, view)
    if view.command == "fuzz" and "found" in report.details:
        from crux_contracts.report.fuzz import fuzz_text

        return fuzz_text(report, view)
    terminal = Terminal(view.color, view.width)
    groups = grouped(report.findings)
    closing = _matrix(report.cells, terminal) if view.shows_matrix and report.cells else []
    closing += [line for note in report.notes for line in _note(note)]
    closing += map(one_line, _evidence(report, view))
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


def _evidence(report: Report, view: View) -> Iterator[str]:
    for failure in failures_in(report):
        yield f"{failure['cell']}:"
        yield from (
            f"  {name + ':':<9}{shorten(failure[name], 400)}" for name in FAILURE_PARTS if failure[name]
        )
    if report.details.get("figures"):
        from crux_contracts.gate.figures import CellFigure
        from crux_contracts.report import figures

        shown = figures.in_full if view.command == "diff" else figures.in_brief
        yield from shown(CellFigure.all_in(report.details))


def _note(note: str) -> list[str]:
    """Notes keep their own layout: some are tables, and some are commands to paste."""
    return [one_line(line) for line in note.split("\n")]


def _listed(cells: Sequence[CellResult], terminal: Terminal) -> list[str]:
    width = max(len(cell.verdict) for cell in cells)
    has_kinds = any(cell.model_kind != "real" for cell in cells)
    lines = [
        f"{terminal.paint(one_line(cell.verdict).ljust(width), TONES[cell.state])}  "
        + (cell.model_kind if cell.model else "-").ljust(5) * has_kinds
        + " " * has_kinds
        + one_line(cell.id)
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


def in_full(groups: Sequence[Group], terminal: Terminal, sources: Sources) -> list[str]:
    """Each finding with its source line. Those that share a line, or are many, share a block."""
    lines: list[str] = []
    for group in groups:
        apart = len(group.locations) == len(group.findings) <= _ONE_BY_ONE
        for block in group.singly() if apart else [group]:
            lines += _heading(block, _plainly(block), terminal)
            shown = _shown(block, terminal)
            for place in () if shown else block.locations[:1]:
                lines += source_lines(place, block.severity, terminal, sources)
            lines += _members(block, terminal, with_places=len(block.locations) > 1 and not shown) + shown
            lines += [*_help(block, terminal), ""]
    return lines


def _shown(group: Group, terminal: Terminal) -> list[str]:
    """What the first of a group's cells was asked, said and owed."""
    first = group.findings[0]
    parts = [("cell", first.cell or ""), *first.shown] if first.shown and group.findings[1:] else first.shown
    return [
        line
        for label, text in parts
        for line in terminal.wrap(one_line(text), f"  {label + ':':<10}", "frame", whole=[first.cell])
    ]


def _help(group: Group, terminal: Terminal) -> list[str]:
    """A remedy's `explain CELL` is given the first cell, ready to be pasted."""
    cell = group.findings[0].cell
    command = EXPLAIN_CELL.replace("CELL", shlex.quote(cell)) if cell else EXPLAIN_CELL
    hints = [hint.replace(EXPLAIN_CELL, command) for hint in group.hints]
    return [line for hint in hints for line in terminal.advice(hint, "  = help: ")]


def in_brief(groups: Sequence[Group], terminal: Terminal) -> list[str]:
    """A line or two for each cause, and each next step once."""
    lines: list[str] = []
    listed: dict[tuple[str, ...], str] = {}
    examples = 0
    for group, following in zip(groups, [*groups[1:], None], strict=True):
        lines += _briefly(group, terminal, listed)
        if group.findings[0].shown and (examples := examples + 1) <= _ONE_BY_ONE:
            lines += _shown(group, terminal)
        if following is None or following.hints != group.hints:
            lines += [line for hint in group.hints for line in terminal.advice(hint, "  help: ")]
    return lines + terminal.wrap("folded by cause; --format json gives every finding in full", "note: ")


def _briefly(group: Group, terminal: Terminal, listed: dict[tuple[str, ...], str]) -> list[str]:
    """`listed` holds the lists of names that were given so far, with the rule that gave each."""
    count, text = len(group.findings), _plainly(group)
    shown, _ = named(group)
    names = tuple(filter(None, map(subject, shown)))
    if len(names) < len(shown):
        # With no name to go by, only its place tells the user what a finding is about.
        heading = _heading(group, placed(shown[0]) if count == 1 else text, terminal)
        return heading + _members(group, terminal, with_places=True)
    if count > NAMED_IN_FULL:
        text += f", such as {names[0]}"
    elif count > 1:
        listing = (shown[0].cell is None and merged(names)) or ", ".join(names)
        if len(listing) > terminal.width and names in listed:
            listing = f"the same {count} as in {listed[names]}"
        listed.setdefault(names, group.rule)
        text += f": {listing}"
    places = group.locations
    return _heading(group, f"{text} ({places[0]})" if count > 1 and len(places) == 1 else text, terminal)


def _plainly(group: Group) -> str:
    count = len(group.findings)
    return statement(group.findings[0]) if count == 1 else f"{count} x {group.headline}"


def _heading(group: Group, text: str, terminal: Terminal) -> list[str]:
    cells = [finding.cell for finding in group.findings[:NAMED_IN_FULL]]
    return terminal.wrap(text, f"{group.severity}[{group.rule}]: ", group.severity, hang=2, whole=cells)


def _members(group: Group, terminal: Terminal, *, with_places: bool) -> list[str]:
    if len(group.findings) == 1:
        return []
    shown, rest = named(group)
    lines = [
        line
        for finding in shown
        for line in terminal.wrap(_member(finding, with_place=with_places), "  - ", whole=[finding.cell])
    ]
    return lines + (terminal.wrap(rest, "  - ") if rest else [])


def _member(finding: Finding, *, with_place: bool) -> str:
    """The heading has given the cause, so a message that says no more is cut down to its subject."""
    text = statement(finding)
    if finding.cause:
        text = text.removesuffix(f": {finding.cause}")
    return f"{finding.location}: {text}" if with_place and finding.location else text
