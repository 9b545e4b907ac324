import pytest

from crux_contracts.digest import digest_bytes
from crux_contracts.manifests.correspondence_check import against_surface
from crux_contracts.project import paths
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree
from tests.support.manifests import Demo, flag, leaf, warnings

VALID = """\
schema: crux-verb-correspondence/v1
surface: {leaves: 2}
engines: [llama.cpp, ollama]
verbs:
- key: run
  judged_by: golden
  comparators:
    llama.cpp: {binary: llama-cli, args: {--fast: -f, <none>: --jinja}}
    ollama: {none: why? no}
- verb: list
  comparator: none
  reason: no engine keeps a list
"""


@pytest.fixture
def demo(tmp_path, cli):
    return Demo(
        tmp_path, cli, commands=("list", leaf("run", flag("fast", short="F", long_aliases=["quick"])))
    )


def alone(demo, old="", new=""):
    assert old in VALID
    demo.write("alone.yaml", VALID.replace(old, new, 1))
    return demo.run("validate", "alone.yaml")


def in_place(demo, old="", new=""):
    assert old in VALID
    demo.write(paths.SURFACE, demo.read("printed.json"))
    demo.write(paths.CORRESPONDENCE, VALID.replace(old, new, 1))
    return demo.run("validate", paths.CORRESPONDENCE)


@pytest.mark.parametrize("inside", [True, False])
def test_aprenders_real_manifests_have_no_error(cli, samples, tmp_path, inside):
    named = [paths.CORRESPONDENCE, paths.HF_SOURCES, paths.SUPPORTED, paths.RATCHET, paths.CONTEXT_RUNGS]
    named += ["evidence/release/surface/0.70.1.excerpt.json"]
    root = samples / "aprender"
    arguments = named if inside else [root / name for name in named]
    result = cli("-C", root if inside else tmp_path, "validate", *arguments, "--format", "json")
    assert (result.code, result.errors, result.json["documents"]) == (0, [], 6)


def test_key_and_verb_and_the_shorthand_are_all_read(demo):
    assert alone(demo).json["findings"] == in_place(demo).json["findings"] == []


@pytest.mark.parametrize(
    ("old", "new", "rule", "line"),
    [
        ("    ollama: {none: why? no}\n", "", "engine-unanswered", 5),
        ("{none: why? no}", "{none: why}\n    olama: {subcommand: run}", "engine-unlisted", 10),
        ("why? no", "", "reason-missing", 9),
        ("why? no", "'  '", "reason-missing", 9),
        ("why? no", "'TODO: ask'", "reason-missing", 9),
        ("why? no", "tbd", "reason-missing", 9),
        ("why? no", "'-'", "reason-missing", 9),
        ("why? no", "true", "value-invalid", 9),
        ("  reason: no engine keeps a list\n", "", "reason-missing", 10),
        ("{none: why? no}", "", "value-invalid", 9),
        ("{none: why? no}", "none", "value-invalid", 9),
        ("{none: why? no}", "{}", "answer-unclear", 9),
        ("{none: why? no}", "{non: why}", "answer-unclear", 9),
        ("{none: why? no}", "{none: why, subcommand: run}", "answer-unclear", 9),
        ("{none: why? no}", "{binary: ollama, subcommand: run}", "answer-unclear", 9),
        ("  judged_by: golden\n", "  judged_by: golden\n  comparator: none\n", "answer-unclear", 7),
        ("golden", "vibes", "value-invalid", 6),
        ("- verb: list\n", "- verb: list\n  judged_by: task\n", "judged-by-stray", 11),
        (
            "- verb: list\n",
            "- verb: run\n  comparator: none\n  reason: why\n- verb: list\n",
            "verb-repeated",
            10,
        ),
        ("- verb: list", "- name: list", "value-invalid", 10),
        ("- verb: list", "- verb: list\n  key: ls", "value-invalid", 10),
        ("leaves: 2", "leaves: 3", "leaves-miscounted", 2),
        ("[llama.cpp, ollama]", "[llama.cpp, ollama, ollama]", "engine-repeated", 3),
        (VALID[VALID.index("surface") :], "engines: []\nverbs: [{key: run}]", "correspondence-empty", 2),
        (VALID[VALID.index("surface") :], "engines: [hf]\nverbs: []", "correspondence-empty", 3),
    ],
)
def test_a_fault_of_the_file_alone_is_found_where_it_is(demo, old, new, rule, line):
    assert {(finding["rule"], finding["line"]) for finding in alone(demo, old, new).errors} == {(rule, line)}


def test_a_counterpart_with_no_judge_is_a_warning(demo):
    result = alone(demo, "  judged_by: golden\n", "")
    assert (result.code, warnings(result)) == (0, {"judged-by-unstated"})


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("--fast", "--fsat", "mapped-flag-unknown"),
        ("--fast", "fast", "mapped-flag-unknown"),
        ("leaves: 2", "leaves: 3", "drift-changed"),
        ("leaves: 2", f"sha256: {'a' * 64}", "drift-changed"),
        (VALID[VALID.index("- verb") :], "", "drift-missing"),
        ("- verb: list", "- {key: gone, comparator: none, reason: why}\n- verb: list", "drift-extra"),
    ],
)
def test_in_its_project_it_is_held_against_the_snapshot(demo, old, new, rule):
    assert in_place(demo, old, new).rules == {rule}


@pytest.mark.parametrize("spelling", ["-F", "--quick", "--json"])
def test_any_spelling_of_an_own_or_global_argument_may_be_mapped(demo, spelling):
    assert in_place(demo, "--fast", spelling).code == 0


def test_aprenders_digest_of_the_printed_surface_is_true_too(demo):
    assert in_place(demo, "leaves: 2", f"sha256: '{digest_bytes(demo.read('printed.json'))}'").code == 0


def test_with_no_correspondence_every_leaf_is_named(demo):
    demo.write(paths.SURFACE, demo.read("printed.json"))
    findings = against_surface(None, open_project(FolderTree(demo.root)).surface)
    assert [finding.message for finding in findings] == ["`list` has no entry", "`run` has no entry"]


def test_aprenders_mappings_land_on_real_flags_of_the_excerpt(demo, samples):
    root = samples / "aprender"
    demo.write(paths.SURFACE, (root / "evidence/release/surface/0.70.1.excerpt.json").read_bytes())
    demo.write(paths.CORRESPONDENCE, (root / paths.CORRESPONDENCE).read_bytes())
    assert demo.run("validate", paths.CORRESPONDENCE).rules == {
        "drift-missing",
        "drift-extra",
        "drift-changed",
    }
