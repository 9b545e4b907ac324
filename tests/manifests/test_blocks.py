import pytest

from crux_contracts.project import paths
from tests.support.manifests import Demo, leaf
from tests.support.project import ProjectDouble


def block(name, body=""):
    return f"<!-- crux:begin {name} -->\n{body}<!-- crux:end -->\n"


@pytest.fixture
def demo(tmp_path, cli):
    demo = Demo(tmp_path, cli)
    demo.derive()
    return demo


def test_blocks_follow_the_manifests_and_the_rest_is_untouched(demo):
    demo.edit(paths.CORRESPONDENCE, "none: only ours does this", "binary: a|b")
    page = "café  \n" + block("surface", "stale\n") + "between\n" + block("correspondence") + "end"
    demo.write("docs/deep/page.md", page.replace("\n", "\r\n").encode("latin-1"))
    assert demo.drift() == {("changed", "surface"), ("changed", "correspondence")}
    demo.prints("list", "run", leaf("secret", hidden=True))
    demo.derive()
    lines = demo.read("docs/deep/page.md").decode("latin-1").split("\r\n")
    assert (lines[0], lines[-1]) == ("café  ", "end")
    assert {"`demo 1.0.0` has 3 verbs and 1 argument.", "between", "| `list` | `a\\|b` | none |"} <= set(
        lines
    )
    assert demo.drift() == set()


def test_a_table_of_supported_models_cites_none_and_citations_below_it_stay_true(demo):
    demo.write("README.md", block("supported") + "Qwen3-8B\n")
    demo.derive()
    lines = demo.read("README.md").decode().splitlines()
    assert "| `qwen3-8b` | 1 |" in lines
    assert demo.data(paths.SUPPORTED)["models"][0]["cited_by"] == [f"README.md:{len(lines)}"]
    assert demo.derive().json["written"] == []
    demo.edit("README.md", "Qwen3-8B\n", "")
    assert demo.drift() == {("extra", "qwen3-8b")}


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (block("verbs"), "block-unknown"),
        ("<!-- crux:begin surface -->\nmy words\n", "block-unclosed"),
        ("my words\n<!-- crux:end -->\n", "block-unclosed"),
        ("<!-- crux:begin surface -->\nmy words\n" + block("surface"), "block-unclosed"),
    ],
)
def test_a_file_with_a_bad_marker_is_refused_and_left_alone(demo, text, rule):
    demo.write("README.md", text)
    assert demo.run("derive").rules == {rule}
    assert demo.read("README.md").decode() == text


def test_the_receipts_block_follows_the_recorded_receipts(tmp_path, cli):
    project = ProjectDouble(tmp_path)
    project.build()
    owed = len(project.results().records)
    readme = tmp_path / "README.md"
    readme.write_text(block("receipts"))
    derive = ("-C", tmp_path, "derive", "--surface", paths.SURFACE, "--format", "json")
    assert cli(*derive).code == 0
    assert f"{owed} passed, 0 failed and 0 missing" in readme.read_text()

    project.edit_receipts(lambda lines: lines[1:])
    assert cli(*derive, "--check").rules == {"drift-changed"}
    assert cli("-C", tmp_path, "validate", "--format", "json").rules >= {"drift-changed"}
    cli(*derive)
    assert f"{owed - 1} passed, 0 failed and 1 missing" in readme.read_text()
