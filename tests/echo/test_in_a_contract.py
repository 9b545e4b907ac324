"""Templates among a contract's models, through `measure` and `gate`, on a test double of an engine."""

import gc
import json
import os
import shutil
import subprocess

import pytest

from crux_contracts.documents import jinja
from crux_contracts.gate.results import read_results
from crux_contracts.model.observation import Exchange
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree
from tests.support.echo import DOUBLE, PROJECT, only, ours, write_contract
from tests.support.git import ENVIRONMENT

KEPT = ("parse/chat/two-calls", "parse/chat/mine", "render/chat/system")
CASES = "schema: crux-echo-cases/v1\nreplies: [{name: mine, says: {content: /home/someone/file}}]\n"


def write(root, project=PROJECT, **profile):
    # Globs that leave out all but the few cases that these tests need.
    others = ["parse/chat/[!tm]*", "parse/chat/te*", "parse/chat/ma*", "render/chat/[!s]*"]
    checks = [{"parse": {"files": ["cases.yaml"]}}, "render", "echo"]
    write_contract(root, project, **{"checks": checks, "leave_out": others} | profile)
    (root / "cases.yaml").write_text(CASES)


@pytest.fixture(scope="module")
def original(cli, tmp_path_factory):
    write(root := tmp_path_factory.mktemp("project"))
    assert [cli("-C", root, command).code for command in ("derive", "measure")] == [0, 0]
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


@pytest.fixture
def run(cli, root):
    return lambda *arguments: cli("-C", root, *arguments, "--format", "json")


def test_the_gate_passes_from_what_was_stored_and_runs_no_template(run, monkeypatch):
    monkeypatch.setattr(jinja, "_compiled", lambda _: pytest.fail("a template was run"))
    assert (run("gate").code, run("validate").code) == (0, 0)
    cells = {one["id"] for one in run("plan").json["cells"]}
    assert cells == {"echo/box/mine/chat", *(one.replace("/chat", "/box/mine/chat") for one in KEPT)}


def test_the_gate_judges_each_stored_reply_again(run, root):
    [file] = root.glob("evidence/receipts/*/*.jsonl")
    receipts = [json.loads(line) for line in file.read_text().splitlines()]
    [receipt] = [one for one in receipts if one["cell"].endswith("two-calls")]
    exchange = receipt["observations"]["server"]["exchanges"][0]
    exchange["body"] = exchange["body"].replace("Oslo", "Rome")
    file.write_text("".join(json.dumps(one) + "\n" for one in receipts))
    result = run("gate")
    assert (result.code, {one["cell"] for one in result.errors}) == (1, {receipt["cell"]})


def test_selftest_shows_that_each_case_can_fail(run):
    assert run("selftest").code == 0


@pytest.mark.parametrize("file", ["mine.jinja", "new.jinja"])
def test_a_changed_or_new_template_refuses_until_it_is_measured(run, root, file):
    (root / "templates" / file).write_text(ours("json").source.replace("these", "those"))
    assert "template-changed" in run("gate").rules
    assert (run("measure").code, run("gate").code) == (0, 0)


def test_a_changed_case_makes_only_its_own_cell_stale(run, root):
    (root / "cases.yaml").write_text(CASES.replace("someone", "another"))
    cells = run("plan").json["cells"]
    assert [one["id"] for one in cells if one["verdict"] != "GREEN"] == ["parse/box/mine/chat/mine"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"checks": ["answer", "echo"], "leave_out": []}, "`answer` has no case for an echo model"),
        ({"verbs": ["serve"]}, "only checks run on an echo model"),
        (
            {"project": PROJECT | {"subject": PROJECT["subject"] | {"command": ["x", "{port}"]}}},
            "needs {model}",
        ),
        ({"project": PROJECT | {"models": {"a": {"template": "templates", "file": "a"}}}}, "takes no `file`"),
        ({"project": PROJECT | {"models": {"a": {"template": "../elsewhere"}}}}, "copy it into the project"),
    ],
)
def test_a_contract_that_an_echo_model_cannot_meet_is_refused(run, root, changes, said):
    write(root, **changes)
    result = run("gate")
    assert (result.code, any(said in one["message"] for one in result.errors)) == (1, True)


def test_a_roll_that_the_profile_would_not_owe_is_named(run, root):
    def said():
        return [
            (one["severity"], one["message"]) for one in run("plan").json["findings"] if "roll" in str(one)
        ]

    (root / "cases.yaml").write_text(CASES + "rolls: [name: my-roll]")
    assert said() == [
        ("warning", "no check runs the `rolls` of cases.yaml; add it to the `files` of their check")
    ]
    project = PROJECT | {"models": {"real": {"file": "a.gguf"}}}
    write_contract(root, project, checks=[{"sampling": {"files": ["cases.yaml"]}}])
    assert said() == [("error", "the case `my-roll` of `sampling` runs on none of the templates and APIs")]


def test_a_case_can_be_left_out_for_one_template(run, root):
    (root / "templates/other.jinja").write_text(ours("json").source + " ")
    write(root, checks=["echo", "render"], leave_out=["render/chat/[!s]*", "render/*@other"])
    run("measure")
    assert [one["id"] for one in run("plan").json["cells"] if "render" in one["id"]] == [
        "render/box/mine/chat/system"
    ]


def test_a_template_that_can_no_longer_write_a_call_is_a_weakening(run, root):
    for words in (["init"], ["add", "."], ["commit", "-m", "First"], ["tag", "v0.9.0"]):
        subprocess.run(
            ["git", *words], cwd=root, env=os.environ | ENVIRONMENT, check=True, capture_output=True
        )
    (root / "templates/mine.jinja").write_text(
        ours("json").source.replace("message.tool_calls", "message.calls")
    )
    run("measure")
    result = run("gate")
    assert (result.code, "template mine no longer writes" in result.errors[0]["message"]) == (1, True)


def test_no_path_of_this_machine_is_stored(original):
    [file] = original.glob("evidence/receipts/*/*.jsonl")
    assert ("crux-work" in file.read_text(), "{model}" in file.read_text()) == (False, True)


def test_a_bug_refuses_the_release(run, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "call-index-zero")
    monkeypatch.setenv("CRUX_PASS_ENV", "ECHO_FAULT")
    run("measure")
    assert {one["cell"] for one in run("gate").errors} == {"parse/box/mine/chat/two-calls"}


def test_check_saves_a_project_with_a_copy_of_its_templates(cli, root, tmp_path):
    saved = tmp_path / "saved"
    assert cli("check", DOUBLE, "--template", root / "templates", *only("echo"), "--save", saved).code == 0
    shutil.rmtree(root)
    assert [cli("-C", saved, command).code for command in ("measure", "gate")] == [0, 0]
    assert (saved / "templates/mine.jinja").read_text() == ours("json").source


def test_judging_leaves_no_reply_for_the_collector(root):
    """The gate all but turns it off, so each reply in a cycle would stay until the end."""
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        records = read_results(open_project(FolderTree(root)), None, None).records
        gc.collect()
        left = [one for one in gc.garbage if isinstance(one, Exchange)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert ({one.verdict for one in records}, left) == ({"GREEN"}, [])


def test_check_saves_no_case_of_a_template_whose_echo_fails(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "rope")
    monkeypatch.setenv("CRUX_PASS_ENV", "ECHO_FAULT")
    flags = ["--template", "built-in/json", *only("echo", "stop"), "--save", tmp_path]
    assert cli("check", DOUBLE, *flags).code == 1
    assert '- "stop/*@json"' in (tmp_path / "contracts/release-readiness.yaml").read_text()
