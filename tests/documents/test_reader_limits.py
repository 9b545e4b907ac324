import json
import resource
import subprocess
import sys

import pytest

from crux_contracts import limits
from crux_contracts.documents import json_text, yaml_text
from tests.support.reading import document_of, read


def bomb(reference):
    levels = [f"l{n}: &l{n} {reference(', '.join([f'*l{n - 1}'] * 9))}" for n in range(1, 12)]
    return "\n".join(["l0: &l0 {a: 1}", *levels])


def deepening_aliases():
    return "\n".join(["l0: &l0 []", *(f"l{n}: &l{n} [*l{n - 1}]" for n in range(1, 100))])


OVER_A_LIMIT = {
    "aliases.yaml": (lambda: bomb("[{}]".format), "alias expansion limit"),
    "merges.yaml": (lambda: bomb("{{<<: [{}]}}".format), "alias expansion limit"),
    "long-alias.yaml": (lambda: f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 9000}]", "alias expansion limit"),
    "deep-aliases.yaml": (deepening_aliases, "nesting limit"),
    "deep.yaml": (lambda: "[" * 200_000, "nesting limit"),
    "deep-block.yaml": (lambda: "- " * 200_000, "nesting limit"),
    "deep-retried.yaml": (lambda: "a: {m: x:1}\nb: " + "[" * 200_000, "nesting limit"),
    "long.yaml": (lambda: "a: " + "x" * limits.MAX_YAML_CHARACTERS, "YAML size limit"),
    "wide.yaml": (lambda: "- 1\n" * (limits.MAX_YAML_NODES + 1), "YAML nodes"),
    "deep.json": (lambda: "[" * 200_000, "nesting limit"),
    "deep.jsonl": (lambda: '{"a":' * 200_000, "nesting limit"),
    "wide.json": (lambda: "[" + "{}," * 20_000_000 + "{}]", "values"),
    "long.jsonl": (lambda: "0\n" * (limits.MAX_JSON_LINES + 1), "lines"),
    "broken.jsonl": (lambda: "x\n" * 900_000, "lines are broken"),
}
READ_AND_PRINT = """
import sys
from crux_contracts.documents.reader import read_documents
last = read_documents(sys.argv[1], sys.stdin.buffer.read())[1][-1]
print(last.rule, last.message)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize("name", OVER_A_LIMIT)
def test_past_a_limit_the_refusal_names_it_within_one_gibibyte(name):
    make, limit = OVER_A_LIMIT[name]
    command = [sys.executable, "-c", READ_AND_PRINT, name]
    result = subprocess.run(command, input=make(), text=True, capture_output=True, preexec_fn=cap, check=True)
    assert result.stdout.startswith("limit-exceeded")
    assert limit in result.stdout


@pytest.mark.parametrize("name", ["a.yaml", "a.json", "a.jsonl"])
def test_the_nesting_limit_is_exact_and_brackets_in_text_do_not_count(name):
    def nested(depth):
        return "[[]," * (depth - 1) + json.dumps(['\\"[[[', "\\", "]{{{"]) + "]" * (depth - 1)

    assert read(name, nested(limits.MAX_NESTING))[1] == []
    assert [finding.rule for finding in read(name, nested(limits.MAX_NESTING + 1))[1]] == ["limit-exceeded"]


def test_a_large_yaml_file_is_retried_only_for_what_the_c_parser_does_not_know(monkeypatch):
    parsers, make = [], yaml_text.YAML
    monkeypatch.setattr(
        yaml_text, "YAML", lambda **options: parsers.append(options["pure"]) or make(**options)
    )
    padding = "# padding\n" * 25_000
    assert read("a.yaml", padding + "a: b: c")[1][0].location[1:] == (25_001, 5)
    assert parsers == [False]
    assert document_of("a.yaml", padding + "a: {m: x:1}").data == {"a": {"m": "x:1"}}


@pytest.mark.parametrize("indent", [None, 1])
def test_placing_every_row_skims_the_text_a_few_times_not_once_a_row(monkeypatch, indent):
    rows = [{"id": number, "verdict": "fail"} for number in range(3000)]
    text = json.dumps({"before": rows, "host": {"rows": rows}}, indent=indent)
    document, skim, skimmed = document_of("a.json", text), json_text._skim, []

    def counting_skim(text, offset):
        value, end = skim(text, offset)
        skimmed.append(end - offset)
        return value, end

    monkeypatch.setattr(json_text, "_skim", counting_skim)
    lines = text.split("\n")
    for number in range(len(rows)):
        _, line, column = document.locate("host", "rows", number, "id")
        assert lines[line - 1].startswith(f"{number},", column - 1)
        document.locate("host", "absent")
    assert sum(skimmed) < 5 * len(text)
