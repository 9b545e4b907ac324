import json
import socket

import pytest

from crux_contracts.gate.user_rules.apply import check_user_rules
from crux_contracts.gate.user_rules.vocabulary import DOCUMENT_CLASSES, document_nodes
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree
from crux_contracts.shacl.node import Node
from crux_contracts.system import patterns
from tests.support.reading import checked, receipt_line

PREFIXES = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix crux: <urn:crux:> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
CONFIG = "schema: crux-project/v1\nsubject: {name: tool, version: '1.0'}\nhosts:\n  box: {backend: cpu}\n"
INVENTORY = {
    "schema": "crux-host-inventory/v1",
    "host": "box",
    "hardware": {"isa": "x86_64"},
    "subject": {"version_line": "tool 1.0", "binary": "0" * 64},
    "models": [
        {"file": "a.gguf", "sha256": "a" * 64, "bytes": 10, "quant": "Q8_0"},
        {"file": "a" * 60 + "!", "sha256": "b" * 64, "bytes": 20, "quant": "Q2_K"},
    ],
}
CORRESPONDENCE = """schema: crux-verb-correspondence/v1
engines: [ollama]
verbs:
  - {key: run, comparators: {ollama: {subcommand: run}}}
  - {key: rm, comparator: none, reason: nothing to compare}
"""


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """Applies one file of rules to a small project, with every socket refused."""
    receipts = receipt_line(seconds=45.0) + receipt_line(attempt=2, seconds=0.98)
    receipts += receipt_line(cell="box/probe/slow", seconds=31.5)
    for path, text in {
        "evidence/hosts/box.json": json.dumps(INVENTORY, indent=1),
        "evidence/receipts/1.0/box.jsonl": receipts,
        "evidence/crux/verb-correspondence.yaml": CORRESPONDENCE,
    }.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket was opened"))
    monkeypatch.setattr(patterns, "MAX_PATTERN_SECONDS", 0.5)

    def apply(rules, name, text, nodes=()):
        (tmp_path / "crux.yaml").write_text(f"{CONFIG}rules: {json.dumps(rules)}\n")
        (tmp_path / name).write_text(text)
        project = open_project(FolderTree(tmp_path))
        return check_user_rules(project, nodes) + project.reading_findings

    return apply


def turtle(judge, text, nodes=()):
    return judge({"shapes": ["own.ttl"]}, "own.ttl", PREFIXES + text, nodes)


def on(kind, constraint):
    return f"[] sh:targetClass crux:{kind} ;\n sh:property [ {constraint} ] ."


def yaml_shapes(judge, text):
    return judge({"shapes": ["own.yaml"]}, "own.yaml", text)


def schema(judge, content, files="evidence/hosts/*.json"):
    return judge(
        {"schemas": [{"path": "own.json", "files": [files]}]}, "own.json", json.dumps(content, indent=1)
    )


SECONDS = "sh:path ( crux:subject crux:seconds )"


def test_a_shape_judges_each_cells_last_receipt(judge):
    (finding,) = turtle(judge, on("Receipt", f'{SECONDS} ; sh:maxInclusive 0.98 ; sh:message "is slow"'))
    assert (finding.rule, finding.message) == ("own-shape-failed", "box/probe/slow: is slow")
    assert (finding.cell, finding.location) == ("box/probe/slow", ("evidence/receipts/1.0/box.jsonl", 3, 1))


@pytest.mark.parametrize(
    ("kind", "constraint", "named"),
    [
        ("ModelFile", 'sh:path crux:quant ; sh:not [ sh:in ( "Q8_0"^^xsd:string ) ]', ["a.gguf on box"]),
        ("ModelFile", 'sh:path crux:quant ; sh:pattern "^Q[28]"', []),
        ("Host", "sh:path crux:gpu ; sh:minCount 1", ["host box"]),
        ("Verb", 'sh:path crux:mappedTo ; sh:hasValue "ollama"', ["verb rm"]),
        ("Verb", "sh:path crux:reason ; sh:minLength 20", ["verb rm"]),
    ],
)
def test_shapes_over_the_projects_files(judge, kind, constraint, named):
    assert [finding.message.partition(":")[0] for finding in turtle(judge, on(kind, constraint))] == named


def test_the_same_in_yaml_with_a_nested_shape_and_a_severity(judge):
    (finding,) = yaml_shapes(
        judge,
        "shapes:\n- id: quick\n  targetClass: Receipt\n  properties:\n"
        "  - {path: crux:verdict, in: [GREEN], datatype: xsd:string}\n"
        "  - {path: [subject, engine], hasValue: tool}\n"
        "  - {path: subject, severity: Warning, node: {properties: [{path: seconds, maxExclusive: 31.5}]}}\n",
    )
    assert (finding.rule, finding.severity, finding.cell) == ("own-shape-failed", "warning", "box/probe/slow")


@pytest.mark.parametrize(
    ("stated", "targeted", "rules"),
    [
        ("ReleaseCell", "ReleaseCell", ["own-shape-failed"]),
        ("ReleaseCell", "RecordedCell", ["own-shape-failed"]),
        ("RecordedCell", "RecordedCell", ["own-shape-failed"]),
        ("RecordedCell", "ReleaseCell", []),
    ],
)
def test_the_gate_applies_every_shape_on_cells_and_validate_only_its_own(judge, stated, targeted, rules):
    nodes = [Node(stated, "a cell", {"hasReceipt": False}, lambda _: None)]
    findings = turtle(judge, on(targeted, "sh:path crux:hasReceipt ; sh:hasValue true"), nodes)
    assert [finding.rule for finding in findings] == rules


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (on("Reciept", "sh:path crux:cell ; sh:minCount 1"), 3, "did you mean crux:Receipt?"),
        (on("Receipt", "sh:path crux:verdit ; sh:maxCount 0"), 4, "did you mean crux:verdict?"),
        (on("Receipt", "sh:path crux:quant ; sh:maxCount 0"), 4, "the paths here are attempt"),
        (on("Receipt", "sh:path ( crux:subject crux:secs ) ; sh:maxCount 0"), 4, "crux:secs is not a path"),
        (on("Receipt", "sh:path crux:attempt ; sh:lessThan crux:atempt"), 4, "crux:atempt is not a path"),
        (on("Receipt", "sh:path crux:cell ; sh:mincount 1"), 4, "did you mean sh:minCount?"),
        (on("Receipt", "sh:path crux:cell ; <https://www.w3.org/ns/shacl#minCount> 1"), 4, "https"),
        (on("Receipt", "sh:path crux:cell ; sh:datatype xsd:strng"), 4, "did you mean xsd:string?"),
        (on("Receipt", "sh:path crux:cell ; sh:minCount 1 ; sh:severity sh:Warn"), 4, "sh:Warning?"),
        (
            on("Receipt", "sh:path crux:subject ; sh:node crux:Undefined"),
            4,
            "crux:Undefined has no constraint",
        ),
        (on("Receipt", "sh:path crux:cell"), 4, "has no constraint"),
        (on("Receipt", "sh:path crux:cell ; sh:or crux:A"), 4, "takes a list"),
        (on("Receipt", "sh:path crux:cell ; sh:minCount 1 ; sh:deactivated true"), 4, "sh:deactivated"),
        (on("Receipt", 'sh:path crux:cell ; sh:minCount "x"^^xsd:integer'), 4, "not of the type"),
        (on("Receipt", 'sh:path crux:cell ; sh:minCount "1"'), 1, "cannot be applied"),
        (on("Receipt", 'sh:path crux:cell ; sh:pattern "("'), 1, "cannot be applied"),
        (on("ModelFile", 'sh:path crux:file ; sh:pattern "^(a+)+$"'), 1, "pattern time limit"),
        (
            on("Host", "sh:path crux:isa ; sh:minCount 1") + "\ncrux:Lost sh:minCount 1 .",
            5,
            "no shape uses it",
        ),
        ("crux:A sh:targetClass crux:Host ; sh:node crux:A .", 3, "refers to itself"),
        ('[] sh:targetClass crux:Host ; sh:sparql "SELECT * { SERVICE <urn:a> {} }" .', 3, "sh:sparql"),
        ("<> owl:imports <urn:other> .", 3, "imports"),
        ("", 1, "judges nothing"),
        ("\n[] nope:a 1 .", 4, "not valid Turtle"),
    ],
)
def test_a_shape_that_could_pass_by_mistake_is_an_error(judge, text, line, said):
    (finding,) = turtle(judge, text)
    assert (finding.rule, finding.severity, *finding.location[:2]) == (
        "own-rule-invalid",
        "error",
        "own.ttl",
        line,
    )
    assert said in finding.message


@pytest.mark.parametrize(
    ("shape", "rule", "column"),
    [
        ("{targetClass: Host, properties: [{path: isa, mincount: 1}]}", "key-unknown", 48),
        ("{targetClass: Host, properties: [{path: crux:iza, minCount: 1}]}", "own-rule-invalid", 43),
        ("{targetClass: release:Host, properties: [{path: isa, minCount: 1}]}", "own-rule-invalid", 17),
    ],
)
def test_so_is_one_in_yaml_even_when_its_file_is_validated_alone(judge, tmp_path, shape, rule, column):
    findings = yaml_shapes(judge, f"shapes:\n- {shape}")
    assert [(finding.rule, finding.location) for finding in findings] == [(rule, ("own.yaml", 2, column))]
    assert checked(tmp_path, "own.yaml") == findings


@pytest.mark.parametrize(
    "text",
    [
        on("ReleaseCell", "sh:path crux:verdict ; sh:minCount 1"),
        on("Receipt", "sh:path ( crux:subject crux:decodeRate ) ; sh:minInclusive 20"),
    ],
)
def test_a_shape_that_selects_nothing_is_an_error(judge, text):
    assert [(finding.rule, finding.severity) for finding in turtle(judge, text)] == [
        ("own-rule-idle", "error")
    ]


@pytest.mark.parametrize("rules", [{"shapes": ["gone.ttl"]}, {"schemas": [{"path": "gone", "files": ["*"]}]}])
def test_a_rule_file_that_is_gone_is_an_error_where_it_is_named(judge, rules):
    (finding,) = judge(rules, "other", "")
    assert (finding.rule, *finding.location[:2]) == ("own-rule-invalid", "crux.yaml", 5)


def test_shapes_that_the_project_does_not_name_are_pointed_out(judge, tmp_path):
    (tmp_path / "contracts").mkdir()
    text = "shapes: [{targetClass: Host, properties: [{path: isa, minCount: 1}]}]"
    assert judge({"shapes": ["contracts/a.yaml"]}, "contracts/a.yaml", text) == []
    assert [(f.rule, f.severity) for f in judge({}, "contracts/a.yaml", text)] == [
        ("own-rule-idle", "warning")
    ]


def test_a_schema_judges_each_document_and_points_at_the_value(judge, tmp_path):
    rule = {"properties": {"attempt": {"$ref": "#/$defs/first"}}, "$defs": {"first": {"maximum": 1}}}
    (finding,) = schema(judge, rule, "evidence/**/*.jsonl")
    assert (finding.rule, finding.location.line) == ("own-schema-failed", 2)
    assert finding.message == "`attempt`: 2 is greater than the maximum of 1"
    assert schema(judge, {"properties": {"requird": True}, "required": ["host"], "x-owner": "us"}) == []


def for_each_file(rule):
    return {"properties": {"models": {"items": {"properties": {"file": rule}}}}}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (for_each_file({"maxlength": 3}), "did you mean `maxLength`?"),
        ({"type": "objekt"}, "not a valid JSON Schema"),
        ({"pattern": "("}, "not a valid JSON Schema"),
        ({"$schema": "urn:draft-99"}, "names no draft"),
        ({"properties": {"absent": {"$ref": "https://schemas.invalid/a.json"}}}, "no reference is fetched"),
        ({"$ref": "#/$defs/gone"}, "is not in this file"),
        ({"$ref": "#"}, "cannot be applied"),
        (for_each_file({"pattern": "^(a+)+$"}), "pattern time limit"),
        ([], "must be a mapping"),
    ],
)
def test_a_schema_that_could_pass_by_mistake_is_an_error(judge, content, said):
    (finding,) = schema(judge, content)
    assert (finding.rule, finding.severity, finding.location.file) == (
        "own-rule-invalid",
        "error",
        "own.json",
    )
    assert said in finding.message


def test_a_format_is_checked_or_said_not_to_be(judge):
    assert {finding.rule for finding in schema(judge, for_each_file({"format": "date"}))} == {
        "own-schema-failed"
    }
    assert [finding.severity for finding in schema(judge, for_each_file({"format": "uri"}))] == ["warning"]


def test_a_glob_that_selects_nothing_is_an_error(judge):
    assert [finding.rule for finding in schema(judge, {}, "evidence/host/*.json")] == ["own-rule-idle"]


def test_rule_files_can_be_validated_alone(tmp_path):
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    assert checked(tmp_path, "a.json", draft | {"required": ["a"]}) == []
    assert checked(tmp_path, "a.ttl", PREFIXES + on("Host", "sh:path crux:isa ; sh:minCount 1")) == []
    for name, content in (("a.json", draft | {"requird": ["a"]}), ("a.ttl", PREFIXES + on("Hots", ""))):
        assert [finding.rule for finding in checked(tmp_path, name, content)] == ["own-rule-invalid"]


def test_the_vocabulary_is_what_the_nodes_state(judge, tmp_path):
    judge({}, "other", "")
    project = open_project(FolderTree(tmp_path))
    for kind, terms in DOCUMENT_CLASSES.items():
        assert set(document_nodes(project, kind)[0].facts) == set(terms)
    assert set(document_nodes(project, "Receipt")[0].facts["subject"]) == set(
        DOCUMENT_CLASSES["Receipt"]["subject"]
    )
