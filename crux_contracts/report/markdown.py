"""Markdown for a job summary or a pull request: the verdict, the matrix, then findings by cause."""

import re
from collections.abc import Iterable

from crux_contracts.findings import Report
from crux_contracts.report.formats import View
from crux_contracts.report.groups import Group, grouped, named, placed
from crux_contracts.report.matrix import matrix
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.wording import counted, is_command, summary, verdict_word

# These keep the page under the 1 MiB that GitHub takes for a job summary.
_MOST_GROUPS = 40
_LONGEST_TEXT = 500

_MOST_VERBS = 8
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]", re.IGNORECASE)


def render(report: Report, view: View) -> str:
    title = f"crux-contracts {view.command}".strip()
    blocks = [f"## {title}: {verdict_word(report.verdict, view.command)}", _text(summary(report))]
    if report.notes:
        blocks.append("\n".join(f"- {_text(note)}" for note in report.notes))
    if view.shows_matrix and report.cells:
        grid = matrix(report.cells, _MOST_VERBS)
        rows = [_row(["passed/owed", *grid.verbs]), "|" + " --- |" * (len(grid.verbs) + 1)]
        blocks.append("\n".join(rows + [_row([name, *map(str, row)]) for name, row in grid.rows.items()]))
    groups = grouped(report.findings)
    for group in groups[:_MOST_GROUPS]:
        blocks += _group(group)
    if rest := groups[_MOST_GROUPS:]:
        blocks.append(f"And {counted(len(rest), 'other cause')}; `--format json` lists every finding.")
    return inert_in_logs("\n\n".join(blocks)) + "\n"


def _group(group: Group) -> list[str]:
    shown, rest = named(group)
    members = [*map(placed, shown), *filter(None, [rest])]
    return [
        f"### {counted(len(group.findings), group.severity)}: {_text(group.headline)} (`{group.rule}`)",
        "\n".join(f"- {_text(member)}" for member in members),
        *(
            _fenced(hint) if is_command(hint) else f"Next: {_text(' '.join(hint.split()))}"
            for hint in group.hints
        ),
    ]


def _row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, texts))} |"


def _text(text: str) -> str:
    shown = text.strip() if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT].strip()}..."
    return _MARKUP.sub(lambda match: f"\\{match[0]}", one_line(shown))


def _fenced(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}\n{one_line(command)}\n{fence}"
