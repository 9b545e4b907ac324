"""Short ways to read a text as a file, and the invariants that every reading keeps."""

import json

from crux_contracts.documents.reader import read_documents
from crux_contracts.findings import Finding
from crux_contracts.project.files import Files
from crux_contracts.project.tree import FolderTree
from crux_contracts.rules import catalogue


def read(name, content):
    return read_documents(name, content.encode() if isinstance(content, str) else content)


def document_of(name, content):
    documents, findings = read(name, content)
    assert findings == []
    (document,) = documents
    return document


def place(finding: Finding):
    return finding.rule, finding.location.line, finding.location.column


def checked(folder, name, content=None):
    """Every finding about one file of a folder, after writing `content` to it."""
    from crux_contracts.gate.documents import check_file

    if content is not None:
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    files = Files(FolderTree(folder))
    findings = check_file(files, name) + files.findings
    assert {finding.rule for finding in findings} <= set(catalogue())
    return findings


def paths_in(data, path=()):
    yield path
    members = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for step, member in members:
        yield from paths_in(member, (*path, step))


def assert_sound_reading(name, content):
    """Any bytes give a result; all of it can be printed, and every value has a place."""
    documents, findings = read_documents(name, content)
    assert documents or findings
    for finding in findings:
        assert finding.rule in catalogue()
        assert min(finding.location[1:]) >= 1
        assert finding.message.isprintable()
    for document in documents:
        json.dumps(document.data, ensure_ascii=False, allow_nan=name.endswith("yaml")).encode()
        for path, _ in zip(paths_in(document.data), range(200), strict=False):
            assert min(document.locate(*path)[1:]) >= 1


def receipt_line(cell="box/probe/run", attempt=1, **observed):
    """A well-formed line that no run stands behind."""
    line = {
        "schema": "crux-receipt/v1",
        "cell": cell,
        "attempt": attempt,
        "version": "1.0",
        "host": "box",
        "protocol": "1.0",
        "measured_at": "2026-01-02T03:04:05Z",
        "inputs": {"binary": "0" * 64, "request": "0" * 64},
        "observations": {"tool": observed},
        "verdict": "GREEN",
        "criteria": "0" * 64,
    }
    return json.dumps(line) + "\n"
