"""One cell for `explain`, as text or JSON."""

from collections.abc import Sequence
from textwrap import TextWrapper

from crux_contracts.findings import CellResult, Finding, Location
from crux_contracts.project import paths
from crux_contracts.report.detail import Answer, CellDetail, said
from crux_contracts.report.json import dump, finding_data
from crux_contracts.report.printable import inert_in_logs, many_lines, one_line
from crux_contracts.report.snippet import Sources, source_lines
from crux_contracts.report.terminal import TONES, Terminal


def cell_json(cell: CellResult, detail: CellDetail, findings: Sequence[Finding]) -> str:
    document = {
        "schema": "crux-cell/v1",
        **cell._asdict(),
        **detail._asdict(),
        "owed_by": _place(detail.owed_by),
        "receipt": _place(detail.receipt),
        "prompt": [turn._asdict() for turn in detail.prompt],
        "answers": [answer._asdict() for answer in detail.answers],
        "findings": [finding_data(finding) for finding in findings],
    }
    return dump(document, indent=2) + "\n"


def _place(place: Location | None) -> dict[str, object] | None:
    return place._asdict() if place else None


def cell_text(
    cell: CellResult, detail: CellDetail, findings: Sequence[Finding], terminal: Terminal, sources: Sources
) -> str:
    owed = terminal.wrap(detail.owed_because, "  ") + terminal.wrap(detail.must_show, "  must show: ")
    if detail.owed_by:
        owed += source_lines(detail.owed_by, "frame", terminal, sources)
    seen = terminal.wrap(str(detail.receipt) if detail.receipt else "no receipt", "  ")
    why = [line for finding in findings for line in _finding(finding, detail, terminal)]
    unsaid = [reason for reason in detail.reasons if not any(reason in each.message for each in findings)]
    sections = {
        "Why it is owed": owed,
        "Prompt": [
            line for turn in detail.prompt for line in [f"  {turn.role}", *_quoted(turn.content, terminal)]
        ],
        "What was seen": seen + [line for answer in detail.answers for line in _answer(answer, terminal)],
        "First difference": [
            line for text in detail.differences for line in terminal.wrap(text, "  ", hang=4)
        ],
        f"Why {cell.verdict}": why + [line for text in unsaid for line in terminal.wrap(text, "  ", hang=4)],
        "Repeat it": terminal.advice(detail.repeat, "  ") if detail.repeat else [],
        f"To release with it as a known failure, add this to {paths.READINESS}": [
            one_line(line) for line in (detail.known_failure_entry or "").split("\n") if line
        ],
    }
    lines = [f"{terminal.paint(cell.verdict, TONES[cell.state])} {one_line(cell.id)}"]
    for title, body in sections.items():
        if body:
            lines += ["", terminal.paint(title, "strong"), *body]
    return inert_in_logs("\n".join(lines)) + "\n"


def _finding(finding: Finding, detail: CellDetail, terminal: Terminal) -> list[str]:
    message, hint = said(finding, detail)
    lines = terminal.wrap(message, f"  {finding.severity}[{finding.rule}]: ", finding.severity, hang=4)
    return lines + (terminal.advice(hint, "    help: ") if hint else [])


def _answer(answer: Answer, terminal: Terminal) -> list[str]:
    outcome = f"{answer.outcome} ({answer.why})" if answer.why else answer.outcome
    lines = terminal.wrap(outcome, f"  {one_line(answer.engine)}: ", "strong", hang=4)
    if answer.text is not None:
        lines += _quoted(answer.text, terminal)
    for label, value in {"device": answer.device, **answer.facts}.items():
        if value is not None:
            lines += terminal.wrap(value, f"    {one_line(label)}: ", hang=6)
    if answer.command:
        lines.append(f"    {terminal.paint('command:', 'frame')} {one_line(answer.command)}")
    if answer.stderr and answer.outcome != "right":
        lines += [f"    {terminal.paint('stderr:', 'frame')}", *_quoted(answer.stderr, terminal)]
    return lines


def _quoted(text: str, terminal: Terminal) -> list[str]:
    """A line that had to be broken goes on after `:`, so that the text's own line breaks can be told."""
    wrapper = TextWrapper(terminal.width, "    | ", "    : ", break_on_hyphens=False)
    lines = many_lines(text).rstrip("\n").split("\n")
    return [piece for line in lines for piece in wrapper.wrap(line) or ["    |"]]
