"""Which layout is used, and what each of them loads."""

import json
import subprocess
import sys

import pytest

from crux_contracts.project import paths
from tests.support.aprender import SyntheticRelease
from tests.support.git import commit, git, plain_git  # noqa: F401
from tests.support.parity import own_record, put, raw_record, sentinel, thresholds

LISTS_MODULES = """
import sys
from crux_contracts.cli.main import run
status = run([*sys.argv[2:], "--output", "../output"])
print(*(name for name in sys.modules if name.startswith(sys.argv[1])))
sys.exit(status)
"""


def aprender_modules(root, *arguments):
    return loaded_modules("crux_contracts.aprender", root, *arguments)


def loaded_modules(prefix, root, *arguments):
    words = [sys.executable, "-c", LISTS_MODULES, prefix, *arguments]
    done = subprocess.run(words, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr + (root.parent / "output").read_text()
    return {name.removeprefix("crux_contracts.") for name in done.stdout.split()}


@pytest.fixture
def native(project):
    """A released project that is not about apr, with thresholds and a parity record of our own format."""
    project.config["subject"]["adapter"] = "command"
    root = project.build().root
    record = put(root / paths.PARITY / "good.json", own_record())
    put(root / paths.THRESHOLDS, thresholds(sentinels=[sentinel(record, "GREEN")]))
    commit(root)
    git(root, "tag", "v0.9.0")
    git(root, "commit", "-q", "--allow-empty", "-m", "Later")
    return root


@pytest.mark.parametrize(
    "command",
    [
        "gate",
        "gate --rev HEAD",
        "validate",
        f"validate {paths.PARITY}",
        "plan",
        "report",
        "derive --check",
        f"parity judge {paths.PARITY}/good.json",
    ],
)
def test_a_native_project_loads_nothing_of_aprender(native, command):
    assert aprender_modules(native, *command.split()) == set()


def test_a_gate_on_prompts_does_not_load_the_checks(native):
    loaded = loaded_modules("", native, "gate")
    assert {"pyshacl", "oracles.contains"} <= loaded
    assert not {"plugin", "plan.checks", "judge.client", "model.echo"} & loaded


def test_derive_loads_no_model_of_a_block_that_the_project_lacks(native):
    loaded = loaded_modules("crux_contracts.model", native, "derive", "--check", "--surface", paths.SURFACE)
    assert "model.config" in loaded
    assert not {"model.jobs", "model.tiny", "model.request", "model.user_shapes"} & loaded


def test_a_record_in_aprenders_format_loads_only_that_format_and_is_checked(cli, native):
    put(native / paths.PARITY / "apr.json", raw_record())
    assert aprender_modules(native, "gate") == {"aprender", "aprender.parity_records"}
    put(native / paths.PARITY / "apr.json", raw_record(None))
    assert cli("-C", native, "gate", "--format", "json").rules == {"parity-cosine-void"}


@pytest.mark.parametrize(
    ("path", "document"),
    [
        ("contracts/more.yaml", {"metadata": {}}),
        ("evidence/crux/lab.json", {"schema": "crux-inference-receipt/v1"}),
    ],
)
def test_a_native_project_is_refused_for_a_bad_document_in_aprenders_format(cli, native, path, document):
    put(native / path, json.dumps(document))
    result = cli("-C", native, "gate", "--format", "json")
    assert (result.code, {error["file"] for error in result.errors}) == (1, {path})


@pytest.mark.parametrize("command", ["gate", "plan", "validate"])
def test_a_verdict_names_the_native_layout(cli, project, judged, command):
    root = project.build().root
    assert judged(command).json["layout"] == "native"
    assert "layout: native" in cli("-C", root, command).stdout.splitlines()
    (root / paths.CONFIG).write_text("subject: [")
    assert judged(command).json["layout"] == "native"


@pytest.mark.parametrize("command", ["gate", "plan", "validate"])
def test_a_verdict_names_aprenders_layout(cli, shared, tmp_path, command):
    flags = SyntheticRelease(shared).write(tmp_path)
    words = ["-C", tmp_path, command, *(flags if command != "validate" else [])]
    assert cli(*words, "--format", "json").json["layout"] == "upstream"
    assert "\nlayout: aprender" in f"\n{cli(*words).stdout}"
