"""Markdown for a job summary or a pull request: the verdict, the matrix, then findings by cause."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from crux_contracts.findings import Report
from crux_contracts.gate.figures import CellFigure
from crux_contracts.report.charts import ratio_scale
from crux_contracts.report.families import FamilyGrid, family_grid
from crux_contracts.report.figures import LEGEND, bar, trends
from crux_contracts.report.formats import View
from crux_contracts.report.groups import Group, grouped, named, placed
from crux_contracts.report.matrix import matrix
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.wording import (
    FAILURE_PARTS,
    counted,
    failures_in,
    is_command,
    summary,
    verdict_word,
)

# GitHub takes a comment of 65,536 characters.
_LONGEST_PAGE = 64_000
_MOST_FIGURES = 60
_MOST_ROWS = 20
_MOST_GROUPS = 40
_LONGEST_TEXT = 500

_MOST_VERBS = 8
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]", re.IGNORECASE)


def render(report: Report, view: View) -> str:
    title = f"crux-contracts {view.command}".strip()
    blocks = [f"## {title}: {verdict_word(report.verdict, view.command)}", as_text(summary(report))]
    if report.notes:
        blocks.append("\n".join(f"{'  ' * note.startswith('  ')}- {as_text(note)}" for note in report.notes))
    if view.shows_matrix and report.cells:
        grid = matrix(report.cells, _MOST_VERBS)
        rows = [_row(["passed/owed", *grid.verbs]), "|" + " --- |" * (len(grid.verbs) + 1)]
        blocks.append("\n".join(rows + [_row([name, *map(str, row)]) for name, row in grid.rows.items()]))
    blocks += _families(family_grid(report.cells)) if view.shows_matrix else []
    blocks += _figures(CellFigure.all_in(report.details))
    groups = grouped(report.findings)
    for group in groups[:_MOST_GROUPS]:
        blocks += _group(group)
    if rest := groups[_MOST_GROUPS:]:
        blocks.append(f"And {counted(len(rest), 'other cause')}; `--format json` lists every finding.")
    blocks += map(_failure, failures_in(report))
    fitting = sum(length <= _LONGEST_PAGE for length in accumulate(len(block) + 2 for block in blocks))
    if fitting < len(blocks):
        blocks[fitting:] = ["The rest does not fit here; `--format json` has it."]
    return inert_in_logs("\n\n".join(blocks)) + "\n"


def _families(grid: FamilyGrid) -> Iterator[str]:
    rows = [_row(["Family", *grid.hosts]), "|" + " --- |" * (len(grid.hosts) + 1)]
    for family, by_host in grid.rows.items():
        said = (
            ", ".join(f"{quant} {one.verdict}" for quant, one in cells.items()) for cells in by_host.values()
        )
        rows.append(_row([family, *said]))
    if grid.rows:
        yield from ("### Architectures", "\n".join(rows))


def _figures(figures: Sequence[CellFigure]) -> Iterator[str]:
    """Those that did not pass come first, in case there are too many."""
    shown = sorted(figures, key=lambda one: one.verdict == "GREEN")[:_MOST_FIGURES]
    place = ratio_scale(shown)
    for title in dict.fromkeys(one.place for one in shown):
        members = [one for one in shown if one.place == title]
        rows = [_row(["", "Figure", "Subject against baseline", "Ratio (95% interval)", "Trend", ""])]
        rows.append("|" + " --- |" * 6)
        for one in members:
            figure, drawn = one.figure, bar(one.figure, place).replace("|", "\\|")
            texts = [one.verdict, figure.label, figure.amounts, figure.spelt_ratio, "; ".join(trends(one))]
            rows.append(f"{_row(texts)} {f'`{drawn}`' if drawn else ''} |")
        yield from (f"### {as_text(title)}", "\n".join(rows))
        for one in (one for one in members if one.notes):
            listed = "\n".join(f"- {as_text(note)}" for note in one.notes[:_MOST_ROWS])
            yield f"{as_text(one.figure.label.capitalize())}:\n\n{listed}"
    if any(one.figure.ratio for one in shown):
        yield f"{as_text(LEGEND)}."
    if len(figures) > len(shown):
        yield f"And {counted(len(figures) - len(shown), 'other figure')}; `--format json` lists them."


def _failure(failure: Mapping[str, str]) -> str:
    parts = [f"- **{name}:** {as_text(failure[name])}" for name in FAILURE_PARTS if failure[name]]
    return "\n".join([f"### {as_text(failure['cell'])}", "", *parts])


def _group(group: Group) -> list[str]:
    shown, rest = named(group)
    members = [*map(placed, shown), *filter(None, [rest])]
    return [
        f"### {counted(len(group.findings), group.severity)}: {as_text(group.headline)} (`{group.rule}`)",
        "\n".join(f"- {as_text(member)}" for member in members),
        *(f"**{label.capitalize()}:** {as_text(text)}" for label, text in group.findings[0].shown),
        *(
            fenced(hint) if is_command(hint) else f"Next: {as_text(' '.join(hint.split()))}"
            for hint in group.hints
        ),
    ]


def _row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(map(as_text, texts))} |"


def as_text(text: str) -> str:
    shown = text.strip() if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT].strip()}..."
    return _MARKUP.sub(lambda match: f"\\{match[0]}", one_line(shown))


def fenced(*lines: str) -> str:
    code = "\n".join(map(one_line, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}"
