"""`explain`: the rule or the cell that a user named, in full. The manual's rules page comes from here too."""

import heapq
import re
import shlex
from collections.abc import Sequence
from itertools import groupby
from textwrap import TextWrapper

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Finding, Location, Report
from crux_contracts.model.mistakes import closest
from crux_contracts.project import paths
from crux_contracts.report.detail import Answer, CellDetail, said
from crux_contracts.report.json import dump, finding_data
from crux_contracts.report.printable import inert_in_logs, many_lines, one_line
from crux_contracts.report.terminal import TONES, Sources, Terminal, source_lines
from crux_contracts.report.wording import summary
from crux_contracts.rules import Rule, catalogue

_MOST_SUGGESTIONS = 5
_SHORTLIST = 50


_PREFACE = """# Rules

Every finding names one of these rules, and `crux-contracts explain RULE` prints the same text.
`make docs` writes this page from `crux_contracts/rules/*.toml`.
"""
_CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|[<*_\[|\\]")


def find_rule(name: str) -> Rule:
    rules = catalogue()
    if name in rules:
        return rules[name]
    hint = "`crux-contracts explain` lists the rules, and `crux-contracts plan` the cells"
    raise CannotJudge(f"there is no rule `{one_line(name)}`", _suggestion(name, list(rules)) or hint)


def find_cell(name: str, report: Report) -> CellResult:
    for cell in report.cells:
        if cell.id == name:
            return cell
    # The id of a whole check stands for its first case that does not pass.
    cases = [one for one in report.cells if one.id.startswith(f"{name}/")]
    if cases and name.removesuffix("/run") == f"{cases[0].verb}/{cases[0].host}/{cases[0].model}":
        return min(cases, key=lambda one: ("failed", "missing", "passed").index(one.state))
    if not report.cells:
        raise CannotJudge(f"the project owes no cell ({one_line(summary(report))})", "crux-contracts gate")
    hint = "`crux-contracts plan` lists the cells; another --profile may owe this one"
    suggestion = _suggestion(name, [cell.id for cell in report.cells])
    raise CannotJudge(f"no cell `{one_line(name)}` is owed", suggestion or hint)


def _suggestion(name: str, known: Sequence[str]) -> str | None:
    meant = [each for each in known if name.lower() in each.lower()]
    if not meant:
        # Comparing letter by letter is slow, so only the ids that share the most parts get that far.
        parts = set(name.split("/"))
        if len(parts) > 1:
            known = heapq.nlargest(
                _SHORTLIST, known, key=lambda each: len(parts.intersection(each.split("/")))
            )
        meant = list(filter(None, [closest(name, known)]))
    if not meant:
        return None
    listed = " or ".join(one_line(shlex.quote(each)) for each in meant[:_MOST_SUGGESTIONS])
    more = f" (or one of {len(meant) - _MOST_SUGGESTIONS} more)" if len(meant) > _MOST_SUGGESTIONS else ""
    return f"did you mean {listed}{more}?"


def rule_text(rule: Rule, terminal: Terminal) -> str:
    lines = [*terminal.wrap(rule.title, f"{rule.id}: ", "strong", hang=2), ""]
    lines += terminal.wrap(_flowed(rule.reason))
    lines += ["", terminal.paint("Example", "strong")]
    lines += [f"  {line}".rstrip() for line in rule.example.strip("\n").split("\n")]
    lines += ["", terminal.paint("Remedy", "strong"), *terminal.advice(rule.remedy.strip(), "  ")]
    return "\n".join(lines) + "\n"


def index_text(rules: Sequence[Rule], terminal: Terminal) -> str:
    width = max(len(rule.id) for rule in rules) + 2
    return "".join(f"{line}\n" for rule in rules for line in terminal.wrap(rule.title, rule.id.ljust(width)))


def rules_json(rules: Sequence[Rule]) -> str:
    return dump({"schema": "crux-rules/v1", "rules": [rule._asdict() for rule in rules]}, indent=2) + "\n"


def rule_markdown(rule: Rule) -> str:
    example = rule.example.strip("\n")
    return (
        f"### {rule.id}\n\n**{_prose(rule.title)}.** {_prose(rule.reason)}\n\n"
        f"````text\n{example}\n````\n\nRemedy: {_prose(rule.remedy)}\n"
    )


def rules_markdown(rules: Sequence[Rule]) -> str:
    areas = {area: list(members) for area, members in groupby(rules, key=lambda rule: rule.area)}
    rows = [
        f"| {area} | {', '.join(f'[{rule.id}](#{rule.id.lower()})' for rule in members)} |\n"
        for area, members in areas.items()
    ]
    blocks = [_PREFACE, "| Area | Rules |\n| --- | --- |\n" + "".join(rows)]
    for area, members in areas.items():
        blocks += [f"## Area: {area}\n", *map(rule_markdown, members)]
    return "\n".join(blocks)


def _flowed(text: str) -> str:
    return " ".join(text.split())


def _prose(text: str) -> str:
    """The catalogue's only markup is code in backticks."""
    return _CODE_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[0]}", _flowed(text))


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
        "Request body": _quoted(detail.request, terminal) if detail.request else [],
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
