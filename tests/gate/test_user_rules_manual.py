"""The manuals' examples, run through the commands on a whole project."""

import re
from pathlib import Path

import pytest

from crux_contracts.gate.user_rules.vocabulary import DOCUMENT_CLASSES, vocabulary
from tests.support.project import ProjectDouble
from tests.support.reading import checked, document_of

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "own-rules.md").read_text()


def examples(page):
    return re.findall(r"^```(?:yaml|turtle)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def own_findings(result):
    return {
        (f["rule"], f["severity"], f["file"]) for f in result.json["findings"] if f["rule"].startswith("own-")
    }


@pytest.mark.parametrize("command", ["validate", "gate"])
def test_the_examples_pass_a_project_and_refuse_it_once_it_is_slow(cli, tmp_path, command):
    config, speed, models = examples(MANUAL)
    project = ProjectDouble(tmp_path / "project")
    project.config |= document_of("crux.yaml", config).data
    project.models[0]["quant"] = "Q8_0"
    project.put("tool.py", "print()")
    project.put("contracts/speed.ttl", speed)
    project.put("contracts/models.yaml", models)
    project.put("contracts/owned.schema.json", {"required": ["owner"]})
    project.put("contracts/notes-v1.yaml", {"owner": "release team"})
    project.write().derive().measure()
    unpinned = ("own-shape-failed", "warning", "evidence/hosts/lab.json")

    result = cli("-C", project.root, command, "--format", "json")
    assert (result.code, own_findings(result)) == (0, {unpinned})

    cell = project.results().records[0].planned.cell.id
    project.put("contracts/notes-v1.yaml", {"author": "release team"})
    project.measure({(cell, "tool"): {"seconds": 30.5}}, again=[cell])
    result = cli("-C", project.root, command, "--format", "json")
    assert result.code == 1
    assert {(f["rule"], f["cell"]) for f in result.errors} == {
        ("own-shape-failed", cell),
        ("own-schema-failed", None),
    }


def test_a_sound_turtle_file_validates_alone(cli, tmp_path):
    (tmp_path / "speed.ttl").write_text(examples(MANUAL)[1])
    assert cli("-C", tmp_path, "validate", "speed.ttl").code == 0


def test_the_example_contract_has_no_finding(tmp_path):
    (contract,) = examples((DOCS / "formats.md").read_text())
    assert checked(tmp_path, "a.yaml", contract) == []


def test_the_manual_lists_the_whole_vocabulary():
    rows = re.findall(r"^\| `([A-Z]\w+)` .*\|(.+)\|$", MANUAL, re.MULTILINE)
    listed = {kind: set(re.findall(r"`(\w+)`", predicates)) for kind, predicates in rows}
    assert listed == {kind: set(terms) for kind, terms in vocabulary().items()}
    assert all(f"`{term}`" in MANUAL for term in DOCUMENT_CLASSES["Receipt"]["subject"])
