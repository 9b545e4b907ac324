"""GitHub Actions annotations. A step shows only ten of each kind, so many findings are folded by cause."""

from crux_contracts.findings import Report
from crux_contracts.report.formats import View
from crux_contracts.report.groups import NAMED_IN_FULL, Group, grouped, named, placed, statement
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.wording import verdict_line


def render(report: Report, view: View) -> str:
    groups = grouped(report.findings)
    if len(report.findings) <= NAMED_IN_FULL:
        groups = [single for group in groups for single in group.singly()]
    lines = [_annotation(group, view) for group in groups]
    verdict = verdict_line(report, view.command)
    if report.declined is not None:
        lines.insert(0, _command("error", {"title": "crux-contracts could not judge"}, [verdict]))
    lines += [inert_in_logs(one_line(text)) for text in (*report.notes, verdict)]
    return "\n".join(lines) + "\n"


def _annotation(group: Group, view: View) -> str:
    properties = {"title": group.rule}
    for place in group.locations[:1]:
        properties |= {
            "file": view.repository_path(place.file),
            "line": str(place.line),
            "col": str(place.column),
        }
    if len(group.findings) == 1:
        body = [statement(group.findings[0])]
    else:
        shown, rest = named(group)
        body = [f"{len(group.findings)} x {group.headline}", *map(placed, shown), *filter(None, [rest])]
    return _command(group.severity, properties, [*body, *(f"help: {hint}" for hint in group.hints)])


def _command(name: str, properties: dict[str, str], body: list[str]) -> str:
    listed = ",".join(
        f"{key}={_data(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    return f"::{name} {listed}::{'%0A'.join(map(_data, body))}"


def _data(text: str) -> str:
    return inert_in_logs(one_line(text)).replace("%", "%25")
