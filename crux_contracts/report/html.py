"""The evidence as one page that needs no server and no network."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from crux_contracts import __version__
from crux_contracts.findings import Finding, Report
from crux_contracts.gate.figures import CellFigure
from crux_contracts.report import charts, plot
from crux_contracts.report.detail import Answer, CellDetail, Describe, said
from crux_contracts.report.families import family_grid
from crux_contracts.report.formats import View
from crux_contracts.report.groups import Group, grouped, statement, subject
from crux_contracts.report.marks import marked
from crux_contracts.report.printable import many_lines
from crux_contracts.report.template_grid import template_grid
from crux_contracts.report.wording import EXPLAIN_CELL, counted, is_command, summary, verdict_word
from crux_contracts.rules import catalogue

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("dom.js", "cell.js", "matrix.js")
_MOST_MEMBERS = 50
_INSTALLED = re.compile(r"\{(?:python-)?prefix\}/(?:[^\s/]+/)*")


def render(report: Report, view: View) -> str:
    if view.command in ("check", "fuzz") and report.cells:
        from crux_contracts.report.check_page import for_the_page

        return page(*for_the_page(report), command=view.command)
    return page(report, view.describe, command=view.command)


def page(
    report: Report,
    describe: Describe | None = None,
    parity: Sequence[plot.Series] = (),
    command: str = "gate",
) -> str:
    """`describe` is needed if the report has cells."""
    details = report.details
    name = details.get("subject") or details.get("model") or "release"
    title = f"{name} {details.get('version') or ''}".strip()
    groups = grouped(report.findings)
    style = (_PAGE / "page.css").read_text(encoding="utf-8")
    script = "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    index, pool = _data(report, groups, describe) if describe else ('{"cells":[]}', "")
    owed = {cell.id: cell for cell in report.cells}
    examples = [
        next((owed[one.cell] for one in group.findings if one.cell in owed), None) for group in groups
    ]
    environment = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: many_lines(value) if type(value) is str else value,
    )
    environment.globals.update(
        counted=counted,
        is_command=is_command,
        shown=many_lines,
        statement=statement,
        subject=subject,
        rules=catalogue(),
        frame=plot,
        scale=charts,
    )
    return environment.get_template("page.html").render(
        title=title,
        report=report,
        counts=report.counts,
        word=verdict_word(report.verdict, command),
        summary=summary(report),
        groups=groups,
        examples=examples,
        hints=list(map(_hints, groups)),
        command_name=command,
        owed=owed,
        most_members=_MOST_MEMBERS,
        plots=[plot.plot(series) for series in parity],
        charts=charts.charts(CellFigure.all_in(details)),
        families=family_grid(report.cells),
        templates=template_grid(report.cells),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
        style=Markup(style),
        script=Markup(script),
        index=_embedded(index),
        pool=_embedded(pool),
        version=__version__,
    )


def _hints(group: Group) -> list[str]:
    """The page itself explains each cell."""
    return [hint for hint in group.hints if EXPLAIN_CELL not in hint]


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embedded(text: str) -> Markup:
    """JSON for a script element, which only `<` can end."""
    return Markup(text.replace("<", "\\u003c"))


class _Pool:
    """Values stored once each, a line apiece: cells share most of theirs, and the page parses on demand."""

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}

    def add(self, value: object) -> int:
        return self.lines.setdefault(json.dumps(_shown(value), separators=(",", ":")), len(self.lines))


def _shown(value: object) -> object:
    if isinstance(value, str):
        return many_lines(value)
    if isinstance(value, Mapping):
        return {many_lines(key): _shown(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_shown(item) for item in value]
    return value


def _data(report: Report, groups: Sequence[Group], describe: Describe) -> tuple[str, str]:
    """The index that the matrix is drawn from, and the pool that holds each cell's detail."""
    found: dict[str | None, list[tuple[int, Finding]]] = {}
    for number, group in enumerate(groups):
        for finding in group.findings:
            found.setdefault(finding.cell, []).append((number, finding))
    pool, names = _Pool(), _Pool()
    rows = []
    for cell in report.cells:
        own = found.get(cell.id, [])
        labels = map(names.add, (cell.state, cell.verdict, cell.host, cell.verb, cell.model))
        detail = _detail(describe(cell), [finding for _, finding in own], pool)
        rows.append([many_lines(cell.id), *labels, detail, *(number for number, _ in own)])
    index = f'{{"names":[{",".join(names.lines)}],"cells":{json.dumps(rows, separators=(",", ":"))}}}'
    return index, "\n".join(pool.lines)


def _detail(detail: CellDetail, findings: Sequence[Finding], pool: _Pool) -> int:
    owed = {
        "because": detail.owed_because,
        "by": detail.owed_by and str(detail.owed_by),
        "mustShow": detail.must_show,
        "prompt": detail.prompt,
    }
    return pool.add(
        {
            "owed": pool.add(owed),
            "receipt": detail.receipt and str(detail.receipt),
            "answers": list(map(pool.add, _answers(detail.answers))),
            "dictated": detail.dictated,
            "contrast": detail.contrast and marked(*detail.contrast),
            "start": detail.start,
            "differences": detail.differences,
            "reasons": detail.reasons,
            "findings": [pool.add(_finding(finding, detail)) for finding in findings],
            "repeat": detail.repeat,
            "request": _request(detail),
        }
    )


def _request(detail: CellDetail) -> str | None:
    """Every engine got the same one. What an answer says that it `sent` has the route, and may be cut."""
    sent = next((one.facts["sent"] for one in detail.answers if "sent" in one.facts), None)
    if sent and sent.startswith("POST ") and detail.request and not detail.dictated:
        return " ".join([*sent.split(" ", 2)[:2], detail.request])
    return sent or detail.request


def _answers(answers: Sequence[Answer]) -> list[dict[str, object]]:
    """The baseline is the last release, so its answer of today replaces the one that was stored then."""
    if any(one.is_baseline for one in answers):
        answers = [one for one in answers if not one.is_previous]
    replies = [[one.facts["received"]] if "received" in one.facts else None for one in answers]
    for at, theirs in reversed(list(enumerate(replies))[1:]):
        if replies[0] and theirs:
            replies[0], replies[at] = marked("".join(replies[0]), theirs[0])
    return [_answer(one) | {"received": reply} for one, reply in zip(answers, replies, strict=True)]


def _answer(answer: Answer) -> dict[str, object]:
    # The text is split here because escapes and UTF-16 would both move an offset.
    text, at = answer.text, answer.differs_at
    parts = None if text is None else [text] if at is None else [text[:at], text[at:]]
    return answer._asdict() | {
        "text": parts,
        "facts": {label: fact for label, fact in answer.facts.items() if label not in ("sent", "received")},
        "command": answer.command and _INSTALLED.sub("", answer.command),
        "differs_at": None,
        "is_previous": answer.is_previous or None,
        "is_baseline": answer.is_baseline or None,
    }


def _finding(finding: Finding, detail: CellDetail) -> dict[str, object]:
    message, hint = said(finding, detail)
    return {"rule": finding.rule, "severity": finding.severity, "message": message, "hint": hint}
