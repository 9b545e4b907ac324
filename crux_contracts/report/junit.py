"""JUnit XML: a test case for each cell, one for each other finding, and one for the verdict."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crux_contracts.findings import CellResult, Finding, Report, has_errors
from crux_contracts.report.formats import View
from crux_contracts.report.groups import placed
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.wording import hint_of, verdict_line

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, view: View) -> str:
    root = Element("testsuites", name=f"crux-contracts {view.command}".strip())
    project = SubElement(root, "testsuite", name="project")
    _verdict_case(project, report, view)

    by_cell: dict[str | None, list[Finding]] = {cell.id: [] for cell in report.cells}
    names: Counter[str] = Counter()
    for finding in report.findings:
        if finding.cell in by_cell:
            by_cell[finding.cell].append(finding)
        else:
            name = one_line(finding.cell or str(finding.location or finding.rule))
            # Readers merge test cases that share a name.
            names[name] += 1
            case = _case(project, finding.rule, name if names[name] == 1 else f"{name} ({names[name]})")
            _attach(case, [finding], "failure")

    hosts = dict.fromkeys(cell.host for cell in report.cells)
    suites = {host: SubElement(root, "testsuite", name=one_line(host)) for host in hosts}
    for cell in report.cells:
        _cell_case(suites[cell.host], cell, by_cell[cell.id], report)

    for element in (*root, root):
        for key, tag in _TOTALS.items():
            element.set(key, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    body = tostring(root, encoding="us-ascii").decode("ascii")
    return inert_in_logs(f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n')


def _case(suite: Element, classname: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=one_line(classname), name=one_line(name))


def _verdict_case(suite: Element, report: Report, view: View) -> None:
    case = _case(suite, "verdict", view.command or "verdict")
    message = one_line(verdict_line(report, view.command))
    if report.verdict != "pass":
        tag = "error" if report.verdict == "declined" else "failure"
        SubElement(case, tag, type=report.verdict, message=message)
    SubElement(case, "system-out").text = "\n".join([*map(one_line, report.notes), message])


def _cell_case(suite: Element, cell: CellResult, findings: Sequence[Finding], report: Report) -> None:
    """A cell that answered wrongly is a failure, and one that was not measured is an error."""
    case = _case(suite, f"{cell.host}.{cell.verb}", cell.id)
    tag = "error" if cell.state == "missing" else "failure"
    if cell.id in report.covered and not has_errors(findings):
        SubElement(case, "skipped", message=one_line(f"known failure: {report.covered[cell.id]}"))
    elif cell.state != "passed" and not has_errors(findings):
        # `validate` accepts an honest failure: the case neither passes nor fails a run that exits 0.
        SubElement(case, "skipped" if report.verdict == "pass" else tag, message=one_line(cell.verdict))
    _attach(case, findings, tag)


def _attach(case: Element, findings: Sequence[Finding], tag: str) -> None:
    errors = [finding for finding in findings if finding.severity == "error"]
    warnings = [finding for finding in findings if finding.severity != "error"]
    if errors:
        SubElement(case, tag, type=errors[0].rule, message=one_line(errors[0].message)).text = _told(errors)
    if warnings:
        SubElement(case, "system-out").text = _told(warnings)


def _told(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings:
        lines.append(f"{finding.severity}[{finding.rule}]: {placed(finding)}")
        if hint := hint_of(finding):
            lines.append(f"help: {hint}")
    return "\n".join(map(one_line, lines))
