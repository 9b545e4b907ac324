"""`derive`, from the command line."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from crux_contracts.project import paths
from tests.support.manifests import ENGINES, REASONS, Demo, flag, leaf, surface, warnings

MANIFESTS = (paths.SURFACE, paths.CORRESPONDENCE, paths.RATCHET, paths.SUPPORTED)
EXCERPT = "evidence/release/surface/0.70.1.excerpt.json"
HEADER = {("changed", "surface.sha256"), ("changed", "surface.leaves")}


@pytest.fixture
def demo(tmp_path, cli):
    demo = Demo(tmp_path, cli)
    demo.derive()
    return demo


def reasons(demo, key):
    entry = next(entry for entry in demo.data(paths.CORRESPONDENCE)["verbs"] if entry["key"] == key)
    return {engine: answer["none"] for engine, answer in entry["comparators"].items()}


def test_a_first_run_writes_valid_manifests_and_a_second_changes_no_byte(tmp_path, cli):
    demo = Demo(tmp_path, cli)
    assert demo.drift() == {("missing", path) for path in MANIFESTS}
    assert demo.derive().json["written"] == list(MANIFESTS)
    settled = demo.files()
    assert demo.run("validate", *MANIFESTS).json["findings"] == []
    assert (demo.derive().json["written"], demo.drift(), demo.files()) == ([], set(), settled)


@pytest.mark.parametrize("path", MANIFESTS)
@pytest.mark.parametrize("program", ["cat", "not-installed"])
def test_a_deleted_manifest_is_drift(demo, path, program):
    demo.configure(program=program)
    (demo.root / path).unlink()
    assert demo.run("derive", "--check").rules == {"drift-missing"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_how_the_files_were_saved_is_not_drift(demo, encoding):
    demo.write("README.md", "Runs Qwen3-8B.\n<!-- crux:begin supported -->\n<!-- crux:end -->\n")
    demo.derive()
    for path in (*MANIFESTS, "README.md"):
        demo.write(path, demo.read(path).decode().rstrip().replace("\n", "\r\n").encode(encoding))
    (demo.root / paths.CORRESPONDENCE).rename((demo.root / paths.CORRESPONDENCE).with_suffix(".yml"))
    assert (demo.drift(), demo.derive().json["written"]) == (set(), [])


def test_a_new_verb_takes_the_first_rule_that_fits_or_is_left_to_do(demo):
    demo.configure(
        ENGINES + "derive:\n  reasons:\n  - {keys: ['*-lint'], engines: [ollama], reason: no linter}\n"
        "  - {foreign: true, reason: not ours}\n"
    )
    demo.prints(leaf("a-lint", foreign=True), "list", "new verb", "run")
    assert demo.drift() == {("missing", "a-lint"), ("missing", "new verb")} | HEADER
    assert warnings(demo.derive()) == {"answer-to-do"}
    assert reasons(demo, "a-lint") == {"llama.cpp": "not ours", "ollama": "no linter"}
    assert reasons(demo, "new verb") == {"llama.cpp": "", "ollama": ""}
    assert demo.run("validate", paths.CORRESPONDENCE).rules == {"reason-missing"}

    demo.configure(ENGINES + REASONS.replace("only ours does this", "a later rule"))
    assert demo.drift() == {("changed", "new verb")}
    demo.derive()
    assert reasons(demo, "new verb")["ollama"] == "a later rule"
    assert reasons(demo, "run")["ollama"] == "only ours does this"
    assert b"TODO" not in demo.read(paths.CORRESPONDENCE)


def test_a_removed_verb_is_named_with_what_it_held(demo):
    demo.edit(paths.CORRESPONDENCE, "none: only ours does this", "{binary: llama-ls, args: {--json: -j}}")
    demo.prints("run")
    assert demo.drift() == {("extra", "list")} | HEADER
    (finding,) = demo.derive().json["findings"]
    assert finding["rule"] == "verb-removed"
    assert finding["message"] == (
        "the entry of `list` held `llama-ls` (--json as -j) for llama.cpp; "
        'the reason "only ours does this" for ollama'
    )


def test_a_changed_command_is_named_with_its_arguments(demo):
    demo.prints(leaf("list", aliases=["ls"]), leaf("run", flag("fast")))
    messages = [finding["message"] for finding in demo.run("derive", "--check").errors]
    assert "`run` has changed: new --fast" in messages
    assert '`list` must say `aliases: ["ls"]`' in messages
    demo.derive()
    assert demo.drift() == set()


def test_a_new_comparator_owes_an_answer_for_every_verb(demo):
    demo.configure(ENGINES.replace("{llama", "{hf: {pin: '5'}, llama"))
    assert demo.drift() == {("missing", "hf")}
    assert demo.run("validate", paths.CORRESPONDENCE).rules == {"drift-missing"}
    demo.derive()
    assert reasons(demo, "list")["hf"] == reasons(demo, "run")["hf"] == ""


def test_a_rebuild_is_not_drift_but_a_new_version_reaches_the_snapshot(demo):
    demo.prints("list", "run", git_sha="def5678")
    assert (demo.drift(), demo.derive().json["written"]) == (set(), [])
    demo.prints("list", "run", version="1.1.0")
    result = demo.run("derive", "--check")
    assert (result.code, warnings(result)) == (0, {"snapshot-version"})
    assert demo.derive().json["written"] == [paths.SURFACE]
    assert demo.data(paths.SURFACE)["binary"]["version"] == "1.1.0"


def test_without_the_subject_the_snapshot_is_used_with_a_warning(demo):
    demo.configure(program="not-installed")
    assert warnings(demo.derive("--check")) == {"surface-not-live"}
    assert demo.run("derive", "--check", "--require-live").code == 2
    (demo.root / paths.SURFACE).unlink()
    assert demo.run("derive").code == 2


@pytest.mark.parametrize("printed", [None, "", "a log line\n{}", json.dumps(surface())])
def test_a_subject_that_fails_is_never_replaced_by_the_snapshot(demo, printed):
    if printed is None:
        demo.configure(program="'false'")
    else:
        demo.write("printed.json", printed)
    before = demo.files()
    assert (demo.run("derive").code, demo.run("derive", "--check").code) == (2, 2)
    assert demo.files() == before


def test_a_named_surface_is_used_in_place_of_the_subject(demo):
    demo.configure(program="'false'")
    demo.write("other.txt", json.dumps(surface("run")).encode("utf-16"))
    assert ("extra", "list") in demo.drift("--surface", "other.txt")
    demo.derive("--surface", "other.txt")
    assert json.loads(demo.read(paths.SURFACE).decode()) == surface("run")
    assert demo.run("derive", "--surface", "absent.json").code == 2
    assert demo.run("derive", "--surface", "other.txt", "--require-live").code == 2


@pytest.mark.parametrize(
    ("path", "old", "new", "rule"),
    [
        (paths.CORRESPONDENCE, "key: list", "key: run", "verb-repeated"),
        (paths.CORRESPONDENCE, "verbs:", "<<<<<<< ours\n=======\n>>>>>>> theirs\nverbs:", "merge-conflict"),
        (paths.RATCHET, ": 0", ": null", "value-invalid"),
        (paths.CONFIG, "reasons", "reason", "key-unknown"),
    ],
)
def test_nothing_is_written_while_an_input_is_malformed(demo, path, old, new, rule):
    demo.edit(path, old, new)
    demo.prints("list", "new", "run")
    before = demo.files()
    assert demo.run("derive").rules == {rule}
    assert demo.files() == before


def test_a_malformed_snapshot_is_written_anew(demo):
    demo.write(paths.SURFACE, "{")
    assert demo.drift() == {("changed", paths.SURFACE)}
    demo.derive()
    assert demo.read(paths.SURFACE) == demo.read("printed.json")


def test_no_link_leads_a_write_out_of_the_project(tmp_path, cli):
    (tmp_path / "outside").mkdir()
    demo = Demo(tmp_path / "project", cli)
    (demo.root / "evidence").symlink_to(tmp_path / "outside")
    assert demo.run("derive").code == 2
    assert not any((tmp_path / "outside").iterdir())


def test_the_ratchet_only_falls(demo):
    demo.prints("list", leaf("run", flag("what", role="unknown")))
    assert "ratchet-exceeded" in warnings(demo.derive())
    assert demo.data(paths.RATCHET)["unknown_args"] == 0
    assert (
        demo.run("derive", "--check").rules
        == demo.run("validate", paths.RATCHET).rules
        == {"ratchet-exceeded"}
    )

    demo.write(
        paths.RATCHET, '{"schema":"apr-release-surface-ratchet/v1",\t"unknown_args":9,"stdin_undeclared":0}'
    )
    assert demo.drift() == {("changed", "unknown_args")}
    demo.derive()
    assert json.loads(demo.read(paths.RATCHET))["unknown_args"] == 1


def test_a_project_with_no_comparator_can_be_green(tmp_path, cli):
    demo = Demo(tmp_path, cli, config="")
    assert demo.derive().json["findings"] == demo.run("validate", *MANIFESTS).json["findings"] == []
    demo.prints("list", "new", "run")
    assert ("missing", "new") in demo.drift()


def test_a_subject_with_no_surface_command_can_be_green(tmp_path, cli):
    demo = Demo(tmp_path, cli, ENGINES)
    demo.edit(paths.CONFIG, "  surface: ['-']\n", "")
    assert demo.derive().json["written"] == [paths.SUPPORTED]
    assert demo.derive("--check").json["findings"] == []
    assert demo.run("derive", "--require-live").code == 2


def test_a_rule_that_selects_nothing_is_named(demo):
    demo.configure(
        ENGINES + "derive: {reasons: [{keys: [lsit], reason: why}], supported: {sources: [READ.md]}}\n"
    )
    assert [finding["rule"] for finding in demo.derive("--check").json["findings"]] == [
        "derive-rule-unused"
    ] * 2


def test_the_real_drift_between_aprenders_releases_is_named(cli, samples):
    result = cli("-C", samples / "aprender", "derive", "--check", "--surface", EXCERPT, "--format", "json")
    changes = [change for change in result.json["changes"] if change["file"] == paths.CORRESPONDENCE]
    assert result.code == 1
    assert [change["name"] for change in changes if change["kind"] == "missing"] == [
        "capability",
        "tokenize encode",
    ]
    assert sum(change["kind"] == "extra" for change in changes) == 240


def test_aprenders_layout_keeps_a_snapshot_for_each_version(tmp_path, cli, samples, monkeypatch):
    monkeypatch.setenv("CRUX_APR_BIN", str(tmp_path / "no-apr"))
    demo = Demo(tmp_path, cli)
    (tmp_path / paths.CONFIG).unlink()
    original = (samples / "aprender/evidence/crux/verb-correspondence.excerpt.yaml").read_text()
    demo.write(paths.CORRESPONDENCE, original)
    demo.write("evidence/release/surface/0.9.0.json", json.dumps(surface("old")))
    demo.write("evidence/release/surface/0.70.1-rc.1.json", json.dumps(surface("old")))

    assert (
        "evidence/release/surface/0.70.1.json"
        in demo.derive("--surface", samples / "aprender" / EXCERPT).json["written"]
    )

    assert demo.drift() == set()
    after = demo.read(paths.CORRESPONDENCE).decode()
    run = original[original.index("- key: run\n") :].split("\n- key: ")[0]
    assert run in after and after.startswith(original[: original.index("  source:")])


@pytest.mark.parametrize("adapter", ["command", "apr"])
def test_checking_imports_no_heavy_library(demo, adapter):
    demo.edit(paths.CONFIG, "adapter: command", f"adapter: {adapter}")
    script = (
        "import sys; from crux_contracts.cli.main import run; assert run(['derive', '--check']) == 0;"
        "print({'rdflib', 'pyshacl', 'rich', 'jsonschema', 'numpy', 'httpx'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=demo.root, capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("set()\n")


@pytest.mark.parametrize("survivors", range(4))
def test_a_full_disk_leaves_whole_files_and_the_next_run_completes(
    demo, monkeypatch, tmp_path_factory, survivors
):
    demo.prints("list", "new", "run")
    demo.write("README.md", "Qwen3-8B\n<!-- crux:begin surface -->\n<!-- crux:end -->\n")
    before = {path: demo.read(path) for path in (*MANIFESTS, "README.md")}
    finished = Demo(tmp_path_factory.mktemp("finished"), demo.cli)
    shutil.copytree(demo.root, finished.root, dirs_exist_ok=True)
    finished.derive()
    replaced, replace = [], os.replace

    def fill_up(source, target):
        if len(replaced) == survivors:
            raise OSError(28, "No space left on device")
        replaced.append(replace(source, target))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fill_up)
        assert demo.run("derive").code == 2
    assert all(demo.read(path) in (old, finished.read(path)) for path, old in before.items())
    demo.derive()
    assert all(demo.read(path) == finished.read(path) for path in before)
