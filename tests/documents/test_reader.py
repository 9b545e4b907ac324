import json
import math

import pytest

from crux_contracts.documents.scalars import as_typed
from tests.support.reading import document_of, place, read

CLEAN = {
    "a.yaml": "name: café\nitems:\n  - 0\n  - two\n",
    "a.json": '{\n"name": "café", "items":\n[0,\n    "two"]}\n',
}
SAVED_AS = {
    "utf-8 with a BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian, no BOM": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "CR LF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing blank lines": lambda text: (text + "\n  \n\n").encode(),
}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(name, form):
    document = document_of(name, SAVED_AS[form](CLEAN[name]))
    assert document.data == {"name": "café", "items": [0, "two"]}
    assert document.locate("items", 1) == (name, 4, 5)


@pytest.mark.parametrize("form", SAVED_AS)
def test_so_does_jsonl(form):
    documents, findings = read("A.JSONL", SAVED_AS[form]('{"a": "é"}\n\n{"a": "x\u2028y"}\n'))
    assert findings == []
    assert [(d.data["a"], d.locate("a").line) for d in documents] == [("é", 1), ("x\u2028y", 3)]


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("thinking: [on, off, no, y]", {"thinking": ["on", "off", "no", "y"]}),
        ("%YAML 1.1\n---\n{a: on, m: x:1}", {"a": "on", "m": "x:1"}),
        ("tolerance: 1e-5", {"tolerance": 1e-5}),
        ("4096: a\ntrue: b\n1.10: c", {"4096": "a", "true": "b", "1.10": "c"}),
        ("measured: 2026-09-08", {"measured": "2026-09-08"}),
        ("{model: qwen2.5:1.5b}", {"model": "qwen2.5:1.5b"}),
        ("{none: why? no}", {"none": "why? no"}),
        ("a:\t1", {"a": 1}),
        ("a: '1'\nb: !!str 2\nc: ~\nd: 0x10\ne: 010", {"a": "1", "b": "2", "c": None, "d": 16, "e": 10}),
        ("a: &why none\nb: *why", {"a": "none", "b": "none"}),
        ("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 2}}),
        ('"<<": {x: 1}', {"<<": {"x": 1}}),
        ("<<: [{x: 1}, {x: 2, y: 2}]", {"x": 1, "y": 2}),
        ("---\na: 1\n---\n# nothing more\n", {"a": 1}),
        ('a: "\\ud83d\\ude00"', {"a": "\U0001f600"}),
        ("a: |\n  <<<<<<< quoted\n", {"a": "<<<<<<< quoted\n"}),
        ('{"\xa0": 1, a\u3000b: 2}', {"\xa0": 1, "a\u3000b": 2}),
        ("a: [0,98]", {"a": [0, 98]}),
    ],
)
def test_ordinary_yaml(text, data):
    assert document_of("a.yml", text).data == data


@pytest.mark.parametrize("typed", ["0456789", "12345e67", "123e456", "1.10", "0x1F", "+1", "9" * 5000])
def test_an_unquoted_number_keeps_its_spelling(typed):
    assert as_typed(document_of("a.yaml", f"a: {typed}").data["a"]) == typed


def test_yaml_hands_nan_to_the_model_which_knows_whether_a_number_is_meant():
    assert math.isnan(document_of("a.yaml", "a: .nan").data["a"])


CONFLICT = "<<<<<<< HEAD\n{0}\n=======\n{0}\n>>>>>>> topic\n"
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.mark.parametrize(
    ("name", "content", "expected", "said"),
    [
        ("a.yaml", "v: fail\nx: 1\nv: pass", ("key-duplicated", 3, 1), "lines 1 and 3"),
        ("a.yaml", "b: {<<: {}, 1: a, '1': b}", ("key-duplicated", 1, 19), "columns 13 and 19"),
        (
            "a.json",
            '{"v": "fail",\n "w": {"v": 1},\n "\\u0076": "pass"}',
            ("key-duplicated", 3, 2),
            "1 and 3",
        ),
        ("a.yaml", "a: 1\n---\nb: 2", ("document-second", 3, 1), "second"),
        ("a.json", '{"a": 1}\n{"a": 2}', ("document-second", 2, 1), "second"),
        ("a.yaml", "a: 1\n" + CONFLICT.format("b: 1"), ("merge-conflict", 2, 1), "merge conflict"),
        ("a.json", "{\n" + CONFLICT.format('"b": 1') + "}", ("merge-conflict", 2, 1), "merge conflict"),
        ("a.yaml", "a:\n\tb: 1", ("tab-indentation", 2, 1), "tab"),
        ("a.yaml", "a:\n  b: c\n  \td: e", ("tab-indentation", 3, 3), "tab"),
        ("a.yaml", "", ("file-empty", 1, 1), "empty"),
        ("a.yaml", "# to do\n---\n", ("file-empty", 1, 1), "empty"),
        ("a.json", "\ufeff \r\n", ("file-empty", 1, 1), "empty"),
        ("a.jsonl", "\n", ("file-empty", 1, 1), "empty"),
        ("a.json", LFS, ("file-lfs-pointer", 1, 1), "LFS"),
        ("a.yaml", LFS, ("file-lfs-pointer", 1, 1), "LFS"),
        ("a.json", 'Loading model\n{"a": 1}', ("text-outside-json", 1, 1), "Loading model"),
        ("a.json", '[INFO] up\n{"a": 1}', ("text-outside-json", 1, 1), "log line"),
        ("a.json", '2026-01-02 up\n{"a": 1}', ("text-outside-json", 1, 1), "log line"),
        ("a.json", '{"a": 1}\ndone in 3 s', ("text-outside-json", 2, 1), "done in 3 s"),
        ("a.json", '{"a": [1,\n NaN]}', ("number-not-finite", 2, 2), "NaN"),
        ("a.json", '{"NaN": -Infinity}', ("number-not-finite", 1, 9), "Infinity"),
        ("a.json", '{"a": 1e999}', ("number-not-finite", 1, 7), "1e999"),
        ("a.json", "[" + "9" * 5000 + "]", ("number-not-finite", 1, 2), "999"),
        ("a.json", '{"a": 0,98}', ("json-syntax", 1, 9), "decimal point"),
        ("a.yaml", "{min_cosine: 0,98}", ("value-invalid", 1, 14), "0,98"),
        ("a.json", '{"a": [1, 2', ("json-syntax", 1, 12), "cut short"),
        ("a.json", '{// why\n"a": 1}', ("json-syntax", 1, 2), "comments"),
        ("a.json", "{'a': 1}", ("json-syntax", 1, 2), "double quotes"),
        ("a.json", '["\\\\ud800", "\\ud800"]', ("file-encoding", 1, 14), "surrogate"),
        ("a.yaml", 'a: "\\ud800"', ("file-encoding", 1, 4), "surrogate"),
        ("a.yaml", "a: 1\nb: café".encode("cp1252"), ("file-encoding", 2, 7), "0xe9"),
        ("a.yaml", "a: 1\nb: \x1b[0m", ("file-encoding", 2, 4), "U+001B"),
        ("a.yaml", "a: {m: x:1}\nb: c: d", ("yaml-syntax", 2, 5), "mapping values"),
        ("a.yaml", "a:\t1\nb: c: d", ("yaml-syntax", 2, 5), "mapping values"),
        ("a.yaml", "a: &a [*a]", ("yaml-syntax", 1, 8), "*a"),
        ("a.yaml", "a: !!python/object/apply:os.getcwd []", ("yaml-syntax", 1, 4), "!!python"),
        ("a.yaml", "a: {{ name }}", ("yaml-syntax", 1, 5), "key must be text"),
        ("a.yaml", "```yaml\na: 1\n```", ("yaml-syntax", 1, 1), "code fence"),
        ("a.json", "// exported\n{}", ("json-syntax", 1, 1), "comments"),
        ("a.yaml", "a:\xa01\nb: 2", ("yaml-syntax", 1, 3), "no-break space"),
        ("a.yaml", "a:\n\xa0\xa0b: 2", ("yaml-syntax", 2, 1), "no-break space"),
        ("a.json", '{"a":\xa01}', ("json-syntax", 1, 6), "no-break space"),
        ("a.jsonl", '[\n{"a": 1},\n{"a": 2}\n]', ("json-syntax", 1, 1), "one document a line"),
        ("a.yaml", "{a:\xa01}", ("yaml-syntax", 1, 2), "no-break space"),
        ("a.yaml", "<<: 1", ("yaml-syntax", 1, 5), "<<"),
    ],
)
def test_a_bad_file_is_one_located_error_that_names_the_cause(name, content, expected, said):
    documents, (finding,) = read(name, content)
    assert documents == []
    assert (place(finding), finding.severity) == (expected, "error")
    assert said in finding.message


def test_a_trailing_comma_is_named():
    _, (finding,) = read("a.json", '{"a": 1,}')
    assert "comma follows the last item" in finding.message


@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_places_of_keys_values_and_what_is_absent(name):
    document = document_of(name, '{"a": 1,\n "b": {"c": [10, {"d": null}]}}')
    assert document.locate("b", "c", 1, "d")[1:] == (2, 24)
    assert document.locate("b", "c", 1, "d", key=True)[1:] == (2, 19)
    assert document.locate("b", "absent", 3)[1:] == (2, 2)
    assert document.locate("b", "c", 7)[1:] == (2, 8)
    assert document.locate("a", 0)[1:] == (1, 2)
    assert document.locate()[1:] == (1, 1)


def test_a_merged_value_is_placed_where_it_was_written():
    assert document_of("a.yaml", "a: &a\n  x: 1\nb:\n  <<: *a").locate("b", "x")[1:] == (2, 6)


LAST = json.dumps({"t": "é\U0001f600\\", "n": [-1.5e-7, True, False, None], "o": {}})


@pytest.mark.parametrize("last", [LAST.encode(), json.dumps(json.loads(LAST), ensure_ascii=False).encode()])
@pytest.mark.parametrize("ending", [b"", b"\n", b"\0\0\0\0"])
def test_a_last_line_cut_anywhere_is_a_warning_and_earlier_lines_count(last, ending):
    for length in range(1, len(last)):
        documents, (finding,) = read("a.jsonl", b'{"a": 1}\n' + last[:length] + ending)
        assert [document.data for document in documents] == [{"a": 1}]
        assert (place(finding), finding.severity) == (("line-cut", 2, 1), "warning")


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ('{"a": 1', "json-syntax"),
        ('{"a": 1, "a": 2}', "key-duplicated"),
        ('{"a": NaN}', "number-not-finite"),
        ('{"a": 1}{"a": 2}', "document-second"),
        ("warning: slow disk", "text-outside-json"),
        (CONFLICT.format(""), "merge-conflict"),
    ],
)
def test_a_broken_line_elsewhere_is_an_error_and_the_others_count(line, rule):
    documents, (finding,) = read("a.jsonl", f"[1]\n{line}\n\ufeff[3]\n")
    assert [document.data for document in documents] == [[1], [3]]
    assert (finding.rule, finding.severity, finding.location.line) == (rule, "error", 2)


def test_a_last_line_that_no_crash_explains_is_an_error():
    _, (finding,) = read("a.jsonl", '{"a": 1}\n{"a": oops}')
    assert (place(finding), finding.severity) == (("json-syntax", 2, 7), "error")
