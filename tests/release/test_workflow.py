import os
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from tests.conftest import REPOSITORY
from tests.support.git import git
from tests.support.needs import need
from tests.support.releasing import TAG

WORKFLOW = REPOSITORY / "docs/release-workflow.yml"


def test_actionlint_accepts_it():
    need(shutil.which("actionlint"), "actionlint", "actionlint is not on the PATH")
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


def test_its_own_steps_gate_tag_attest_and_push(checkout, tmp_path):
    steps = {step.get("name"): step.get("run") for step in YAML().load(WORKFLOW)["jobs"]["release"]["steps"]}
    git(tmp_path, "init", "-q", "--bare", checkout.remote)
    checkout.git("remote", "add", "origin", checkout.remote)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "TAG": TAG, "RUNNER_TEMP": str(tmp_path)}
    for name in ("Gate and tag", "Attest", "Push the tag"):
        subprocess.run(["bash", "-ec", steps[name]], cwd=checkout.folder, env=env, check=True)
    assert checkout.remote_tags() == [TAG]
    assert '"PASSED"' in (tmp_path / "statement.json").read_text()
    assert all((tmp_path / name).stat().st_size for name in ("notes.md", "evidence.html"))
