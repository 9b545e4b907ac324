"""The recipes and the action, under other people's linters."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.git import write
from tests.support.manual import REPOSITORY
from tests.support.needs import need
from tests.support.workflows import ACTION, OUR_ACTION, RECIPES

TOOLS = Path(sys.executable).parent
WORKFLOWS = [f".github/workflows/{name}.yml" for name in RECIPES]


@pytest.fixture
def repository(tmp_path):
    """The recipes use the action from this folder, so that their inputs are checked against its own."""
    (tmp_path / ".git").mkdir()
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    texts = (text.replace(OUR_ACTION, "./") for text in RECIPES.values())
    return write(tmp_path, dict(zip(WORKFLOWS, texts, strict=True)))


def complaints(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr if done.returncode else ""


def test_actionlint_and_shellcheck_accept_them(repository):
    need(
        shutil.which("actionlint") and shutil.which("shellcheck"),
        "actionlint",
        "needs actionlint and shellcheck",
    )
    # actionlint reads no step of an action, so they are set in a workflow with the same inputs.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    YAML().dump(
        {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}},
        repository / ".github/workflows/action.yml",
    )
    assert complaints(repository, "actionlint") == ""


def test_zizmor_finds_no_weakness(repository):
    settings = {"rules": {"unpinned-uses": {"config": {"policies": {"*": "ref-pin"}}}}}
    write(repository, dict(zip(WORKFLOWS, RECIPES.values(), strict=True)))
    write(repository, {"zizmor.yml": json.dumps(settings)})
    options = ["--offline", "--strict-collection", "--config=zizmor.yml"]
    assert complaints(repository, TOOLS / "zizmor", *options, "action.yml", *WORKFLOWS) == ""


@pytest.mark.parametrize(("schema", "files"), [("actions", ["action.yml"]), ("workflows", WORKFLOWS)])
def test_they_fit_their_schemas(repository, schema, files):
    assert (
        complaints(repository, TOOLS / "check-jsonschema", f"--builtin-schema=vendor.github-{schema}", *files)
        == ""
    )


def test_no_expression_is_spliced_into_shell_code():
    jobs = [job for text in RECIPES.values() for job in YAML().load(text)["jobs"].values()]
    scripts = [step["run"] for job in (*jobs, ACTION["runs"]) for step in job["steps"] if "run" in step]
    assert (list(RECIPES), [one for one in scripts if "${{" in one]) == (["check", "release"], [])


def test_the_manual_lists_each_input():
    page = (REPOSITORY / "docs/ci.md").read_text()
    assert [name for name in ACTION["inputs"] if f"\n| `{name}` |" not in page] == []
