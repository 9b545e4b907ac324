"""SARIF 2.1.0: one result for each finding, up to the most that GitHub accepts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from crux_contracts import __version__
from crux_contracts.digest import digest_data
from crux_contracts.findings import Finding, Location, Report
from crux_contracts.project.paths import CONFIG
from crux_contracts.report.formats import View
from crux_contracts.report.groups import statement
from crux_contracts.report.json import dump
from crux_contracts.report.printable import one_line
from crux_contracts.report.wording import hint_of
from crux_contracts.rules import catalogue

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
MAX_RESULTS = 25_000


def render(report: Report, view: View) -> str:
    rules = {rule: index for index, rule in enumerate(sorted({finding.rule for finding in report.findings}))}
    invocation: dict[str, Any] = {
        "executionSuccessful": report.declined is None,
        "exitCode": report.exit_code,
    }
    run: dict[str, Any] = {
        "tool": {
            "driver": {"name": "crux-contracts", "version": __version__, "rules": list(map(_rule, rules))}
        },
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "properties": {"verdict": report.verdict, "counts": report.counts, "notes": report.notes},
    }
    if report.declined is not None:
        invocation["toolExecutionNotifications"] = [{"level": "error", "message": _message(report.declined)}]
    kept = _within_limit(report.findings)
    if omitted := len(report.findings) - len(kept):
        run["properties"]["omittedResults"] = omitted
        notice = _message(f"{omitted} of {len(report.findings)} findings are left out; --format json has all")
        invocation.setdefault("toolExecutionNotifications", []).append(
            {"level": "warning", "message": notice}
        )
    # An empty `results` says that all was examined and nothing found, which closes a code host's alerts.
    if report.findings or report.declined is None:
        run["results"] = []
    # A code host drops a result that has no location.
    project = Location(CONFIG if view.tree and view.tree.exists(CONFIG) else ".")
    results = ",\n".join(
        dump(_result(finding, rules[finding.rule], finding.location or project, view)) for finding in kept
    )
    # Results are written one by one and spliced in: as one tree, a large report takes three times the memory.
    log = dump({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})
    return log.replace('"results": []', f'"results": [{results}]') + "\n"


def _within_limit(findings: Sequence[Finding]) -> Sequence[Finding]:
    """Errors go before warnings, and rules take turns, so that a flood of one does not hide another."""
    if len(findings) <= MAX_RESULTS:
        return findings
    turns: Counter[str] = Counter()
    ranked = []
    for index, finding in enumerate(findings):
        turns[finding.rule] += 1
        ranked.append((finding.severity != "error", turns[finding.rule], index))
    return [findings[index] for index in sorted(index for *_, index in sorted(ranked)[:MAX_RESULTS])]


def _message(text: str) -> dict[str, str]:
    """Even plain SARIF text has syntax: `{0}` is a placeholder and `[a](b)` a link."""
    text = one_line(text).replace("{", "{{").replace("}", "}}")
    return {"text": text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text}


def _rule(rule_id: str) -> dict[str, Any]:
    rule = catalogue().get(rule_id)
    if rule is None:
        return {"id": rule_id}
    return {
        "id": rule_id,
        "shortDescription": _message(rule.title),
        "fullDescription": _message(" ".join(rule.reason.split())),
        "help": _message(" ".join(rule.remedy.split())),
    }


def _result(finding: Finding, rule_index: int, place: Location, view: View) -> dict[str, Any]:
    location: dict[str, Any] = {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(view.repository_path(place.file), errors="backslashreplace")},
            "region": {"startLine": place.line, "startColumn": place.column},
        }
    }
    if finding.cell is not None:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.cell, "kind": "cell"}]
    identity = [finding.rule, finding.cause, finding.cell or [place.file, finding.message]]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(statement(finding)),
        "locations": [location],
        "partialFingerprints": {"cruxFinding/v1": digest_data(identity)},
        "properties": {"hint": hint_of(finding)},
    }
