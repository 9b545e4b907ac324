import re
import subprocess
import sys

import pytest

from crux_contracts.findings import Finding, Location, Report
from crux_contracts.project.tree import FolderTree
from crux_contracts.report.formats import render
from crux_contracts.report.groups import merged
from tests.support.reports import MEASURE, cell, missing, refused


@pytest.fixture
def marked(tmp_path):
    """The source line shown for a place in `content`, and what its marker stands under."""

    def show(content, line, column, width=100):
        (tmp_path / "a.yaml").write_bytes(content)
        report = Report([Finding("rule", "wrong", Location("a.yaml", line, column))])
        source, marker = render(report, "text", tree=FolderTree(tmp_path), width=width).splitlines()[2:4]
        return source, source[marker.index("^") : marker.rindex("^") + 1]

    return show


def test_one_finding_reads_like_a_compilers(tmp_path):
    (tmp_path / "a.yaml").write_text("default:\n  min_cosine: high  # why\n")
    finding = Finding("value-invalid", "not a number", Location("a.yaml", 2, 15), hint="Write digits.")
    assert render(Report([finding]), "text", tree=FolderTree(tmp_path), command="validate") == (
        "error[value-invalid]: not a number\n"
        " --> a.yaml:2:15\n"
        "2 |   min_cosine: high  # why\n"
        "  |               ^^^^\n"
        "  = help: Write digits.\n"
        "\n"
        "INVALID: 1 error\n"
    )


@pytest.mark.parametrize(
    "content",
    [
        b"a: 1\r\nb: bad\r\n",
        "a: 1\nb: bad".encode("utf-16"),
        "a: 1\nb: bad\n".encode("utf-8-sig"),
        b"a: caf\xe9\nb: bad\n",
        "a: \u2028\x0c\nb: bad\n".encode(),
    ],
)
def test_the_source_line_is_found_however_the_file_was_saved(marked, content):
    assert marked(content, 2, 4) == ("2 | b: bad", "bad")


def test_the_marker_keeps_its_place_after_tabs_and_escapes(marked):
    assert marked(b"\t\x1bb: bad", 1, 6) == ("1 |     \\x1bb: bad", "bad")


def test_the_marker_keeps_its_place_after_wide_characters(tmp_path):
    (tmp_path / "a.yaml").write_text("日本: bad", encoding="utf-8")
    report = Report([Finding("rule", "wrong", Location("a.yaml", 1, 5))])
    assert "  |       ^^^\n" in render(report, "text", tree=FolderTree(tmp_path))


@pytest.mark.parametrize("width", [30, 60, 100])
@pytest.mark.parametrize(("before", "after"), [(0, 900), (40, 0), (900, 900), (900, 0)])
def test_a_long_line_is_cut_around_the_marker(marked, width, before, after):
    source, under = marked(b"1," * before + b'"bad"' + b",1" * after, 1, 2 * before + 1, width)
    assert under == '"bad"' and len(source) <= width


@pytest.mark.parametrize("place", [Location("absent.yaml"), Location("a.yaml", 99), Location("../a.yaml")])
def test_a_place_with_no_line_to_show_is_still_named(tmp_path, place):
    (tmp_path / "project").mkdir()
    for folder in (tmp_path, tmp_path / "project"):
        (folder / "a.yaml").write_text("secret")
    text = render(Report([Finding("rule", "wrong", place)]), "text", tree=FolderTree(tmp_path / "project"))
    assert f"--> {place}" in text and "secret" not in text


def test_many_missing_cells_are_one_block_with_their_contract_line_and_command(tmp_path):
    (tmp_path / "contract.yaml").write_text("smoke:\n  verbs: [run]\n")
    cells = [cell(str(number), "missing") for number in range(752)]
    report = Report([missing(each) for each in cells], cells)
    lines = render(report, "text", tree=FolderTree(tmp_path), command="gate", width=60).splitlines()
    assert lines[0] == "error[cell-missing]: 752 x no receipt"
    assert "2 |   verbs: [run]" in lines
    assert [line for line in lines if "measure" in line] == [f"  = help: {MEASURE}"]
    assert len(lines) < 16


@pytest.mark.parametrize("other_causes", [0, 30])
def test_a_group_of_ten_names_every_member(other_causes):
    cells = [cell(f"new-{letter}", "missing") for letter in "abcdefghij"]
    others = [Finding("other", "wrong", cause=str(number)) for number in range(other_causes)]
    text = render(Report([*others, *map(missing, cells)], cells), "text")
    assert all(each.id in text for each in cells)


def test_errors_come_before_warnings():
    report = Report([Finding("mild", "hm", severity="warning"), Finding("grave", "no")])
    assert re.findall(r"(?m)^\w+\[(\w+)\]", render(report, "text")) == ["grave", "mild"]


@pytest.mark.parametrize(
    ("texts", "sentence"),
    [
        (["a: no row", "b: no row"], "{a, b}: no row"),
        (["model a is new", "model b is new"], "model {a, b} is new"),
        (["same", "same"], "same"),
        (["a has 1", "b has 2"], None),
        (["a is new", "a is new too"], None),
    ],
)
def test_messages_merge_only_where_nothing_is_lost(texts, sentence):
    assert merged(texts) == sentence


def test_the_gate_ends_with_its_matrix_its_notes_and_one_verdict():
    assert render(refused(), "text", command="gate").splitlines()[-4:] == [
        "passed/owed  run",
        "box m.gguf   1/3 1 failed",
        "version 1.0, profile smoke",
        "REFUSED: 3 errors, 1 warning; 3 cells owed, 1 passed, 1 failed, 1 missing",
    ]


@pytest.mark.parametrize("width", [44, 100])
def test_a_matrix_of_many_verbs_fits_and_keeps_the_failing_one(width):
    cells = [cell("x", verb=f"verb-{number}", model=None) for number in range(250)]
    cells.append(cell("x", "failed", verb="last", model=None))
    head, row = render(Report([], cells), "text", command="gate", width=width).splitlines()[:2]
    assert head.split()[1] == "last" and max(len(head), len(row)) <= width
    assert sum(int(owed) for owed in re.findall(r"/(\d+)", row)) == len(cells)


def test_only_the_gate_says_pass():
    report = Report([], [cell("bad", "failed")], cells_must_pass=False)
    words = {
        name: render(report, "text", command=name).splitlines()[-1].split(":")[0]
        for name in ("validate", "plan")
    }
    assert words == {"validate": "VALID", "plan": "OK"}
    assert render(Report(), "text", command="gate") == "PASS: no errors\n"


def test_a_declined_run_says_why():
    assert render(Report(declined="no control"), "text", command="gate") == "DECLINED: no control\n"


def test_colour_adds_nothing_to_the_words():
    plain, coloured = (render(refused(), "text", command="plan", color=color) for color in (False, True))
    assert "\x1b" not in plain and "\x1b" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured) == plain


def test_a_narrow_terminal_wraps_prose_but_not_ids_or_commands():
    text = render(refused(), "text", command="gate", width=32)
    assert [line for line in text.splitlines() if len(line) > 32] == [f"  = help: {MEASURE}"]
    assert "run/box/m.gguf/absent" in text


def test_text_imports_no_heavy_library():
    code = "import sys, crux_contracts.report.text; print({'rich', 'jinja2', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
