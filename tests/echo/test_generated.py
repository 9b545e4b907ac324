"""The fixed set of generated cases, and the check `generated` on a test double of an engine."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from crux_contracts.apis.registry import api_names
from crux_contracts.checks.generated import Generated
from crux_contracts.echo.cases import GENERATED, generated_cases
from crux_contracts.echo.model import echo_model
from crux_contracts.fuzz.sections import SECTIONS
from crux_contracts.model.check import check_class
from tests.support.echo import DOUBLE, only, ours, write_contract
from tests.support.git import commit, git

CASES = generated_cases()
# The double frames no stream as the API says, and knows no role `developer`.
REPLY = next(
    one.name
    for one in CASES.replies
    if one.apis == ["chat"] and one.says.calls and not (one.framing or one.limit or one.expects)
)
PROMPT = next(one.name for one in CASES.prompts if one.apis == ["chat"] and not one.stands_for)
ON_CHAT = [case.name for _, case in Generated().owed_cases(["chat"], on_echo=True)]
OTHERS = [f"generated/chat/{name}" for name in ON_CHAT if name not in (REPLY, PROMPT)]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda one: one.name)
def test_each_case_is_named_by_its_content_and_is_sound_and_is_owed_by_default(section):
    written = YAML(typ="safe").load(GENERATED)[section.name]
    unnamed = ({key: value for key, value in one.items() if key != "name"} for one in written)
    assert [section.named(one) for one in unnamed] == written != []
    check = check_class(section.check)(files=["generated.yaml"])
    assert check.with_files(lambda _: GENERATED.read_bytes())[1] == []
    owed = {case.data["name"] for _, case in Generated().owed_cases(api_names(), on_echo=True)}
    fits = echo_model(ours("json")).generated
    assert [one for one in written if not (one["name"] in owed and fits[f"generated/{one['name']}"])] == []


@pytest.fixture(scope="module")
def without_hypothesis(tmp_path_factory):
    """Runs a command in a process that cannot import it, and whose children cannot."""
    site = tmp_path_factory.mktemp("site")
    (site / "hypothesis.py").write_text("raise ImportError('there is no Hypothesis')")
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "crux_contracts", *words],
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        text=True,
    )


@pytest.fixture(scope="module")
def original(cli, tmp_path_factory):
    write_contract(root := tmp_path_factory.mktemp("project"), checks=["generated"], leave_out=OTHERS)
    assert [cli("-C", root, command).code for command in ("derive", "measure")] == [0, 0]
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


@pytest.fixture
def run(cli, root):
    return lambda *arguments: cli("-C", root, *arguments, "--format", "json")


def owed(run):
    return {one["id"].removeprefix("generated/box/") for one in run("plan").json["cells"]}


def with_facts(root, *changes):
    """The inventory then has one model for each change, under that name."""
    [file] = root.glob("evidence/hosts/*.json")
    inventory = json.loads(file.read_text())
    [model] = inventory["models"]
    inventory["models"] = [
        model | {"echo": model["echo"] | one} | ({"file": "other", "sha256": "0" * 64} if at else {})
        for at, one in enumerate(changes)
    ]
    file.write_text(json.dumps(inventory))


def test_the_gate_judges_the_cases_again_with_no_hypothesis(without_hypothesis, root):
    done = without_hypothesis("-C", root, "gate")
    assert (done.returncode, "2 cells owed, 2 passed" in done.stdout) == (0, True)


def test_check_finds_a_bug_with_no_hypothesis(without_hypothesis):
    double, named = f"env ECHO_FAULT=stream-renames-a-call {DOUBLE}", only(f"generated/chat/{REPLY}")
    done = without_hypothesis("check", double, "--template", "built-in/json", "--api", "chat", *named)
    [red] = [line for line in done.stdout.splitlines() if line.startswith("RED")]
    assert (done.returncode, red.split()[1], "a call's name changes" in red) == (1, "generated", True)


def test_only_replies_and_prompts_are_owed_on_a_further_template(run, root):
    write_contract(root, checks=["generated"], leave_out=[])
    with_facts(root, {}, {"rank": 9})
    assert owed(run) == {
        *(f"mine/chat/{name}" for name in ON_CHAT),
        *(f"other/chat/{name}" for name in ON_CHAT if name.startswith(("reply", "prompt"))),
    }


def test_the_quick_set_of_a_variant_has_none_of_them(run, root):
    write_contract(root, checks=["generated"], variants=["--quick"])
    varied = [one for one in owed(run) if one.startswith("variants/")]
    assert (bool(varied), [one for one in varied if "/generated/" in one]) == (True, [])


def test_a_case_is_owed_until_an_inventory_says_that_it_does_not_fit(run, root):
    write_contract(root, checks=["generated"], leave_out=[])
    with_facts(root, {"generated": {}})
    assert (owed(run), run("gate").code) == ({f"mine/chat/{name}" for name in ON_CHAT}, 1)
    with_facts(root, {"generated": {f"generated/{REPLY}": False}})
    assert owed(run) == {f"mine/chat/{name}" for name in ON_CHAT if name != REPLY}


@pytest.mark.parametrize(
    ("before", "is_weaker"),
    [({f"generated/{REPLY}": True}, True), ({"generated/reply-of-another-set": True}, False), ({}, False)],
)
def test_a_case_that_no_longer_fits_is_a_weakening_and_another_set_is_not(run, root, before, is_weaker):
    with_facts(root, {"generated": before})
    commit(root)
    git(root, "tag", "v0.9.0")
    with_facts(root, {"generated": {f"generated/{REPLY}": False}})
    said = [one["message"] for one in run("gate").errors]
    assert [f"no longer writes generated/{REPLY}" in one for one in said] == [True] * is_weaker
