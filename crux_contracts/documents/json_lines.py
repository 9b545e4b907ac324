"""JSONL: each line stands alone, so a broken one costs only itself."""

import json

from crux_contracts.documents.decode import BOM
from crux_contracts.documents.document import Document
from crux_contracts.documents.json_text import ends_early, explain_syntax, load_json, refuse_too_many
from crux_contracts.documents.malformed import CONFLICT_MARKER, Malformed
from crux_contracts.findings import Finding, Location
from crux_contracts.limits import MAX_BROKEN_LINES, MAX_JSON_LINES


def read_json_lines(file: str, text: str) -> tuple[list[Document], list[Finding]]:
    if text.count("\n") > MAX_JSON_LINES:
        raise Malformed("limit-exceeded", f"the file has more than the limit of {MAX_JSON_LINES} lines")
    refuse_too_many(text.count(",") + text.count("[") + text.count("{"))
    # A power cut can leave the end of an appended file filled with zeros.
    written = text.rstrip("\0 \t\n")
    zero_filled = "\0" in text[len(written) :]
    lines = written.split("\n")
    if lines[0].strip() in ("[", "{") and len(lines) > 1:
        raise Malformed(
            "json-syntax", "this is JSON spread over many lines, but JSONL has one document a line"
        )
    documents: list[Document] = []
    findings: list[Finding] = []
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            continue
        try:
            documents.append(load_json(file, line.lstrip(BOM), number))
        except Malformed as malformed:
            findings.append(malformed.finding(file))
        except json.JSONDecodeError as error:
            if number == len(lines) and error.doc.startswith("{") and ends_early(error):
                return documents, [*findings, _cut(file, number)]
            findings += _broken(file, number, error, findings)
        if len(findings) > MAX_BROKEN_LINES:
            message = f"more than the limit of {MAX_BROKEN_LINES} lines are broken; the rest were not read"
            return documents, [*findings[:-1], Finding("limit-exceeded", message, Location(file, number))]
    if zero_filled:
        findings.append(_cut(file, len(lines) + bool(written)))
    return documents, findings


def _cut(file: str, line: int) -> Finding:
    return Finding(
        "line-cut", "the last line was cut short and does not count", Location(file, line), "warning"
    )


def _broken(file: str, line: int, error: json.JSONDecodeError, earlier: list[Finding]) -> list[Finding]:
    if not (CONFLICT_MARKER.match(error.doc) or error.doc.startswith(("=======", "|||||||"))):
        return [explain_syntax(error, line).finding(file)]
    if any(finding.rule == "merge-conflict" for finding in earlier):
        return []
    return [Finding("merge-conflict", "the file holds merge conflict markers", Location(file, line))]
