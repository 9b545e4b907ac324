"""The limits on cells and on engine output, each under a 1 GiB memory cap."""

import resource
import subprocess
import sys

import pytest

from tests.support.project import argument, model_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")


def capped(root, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    words = [sys.executable, "-m", "crux_contracts", *arguments]
    return subprocess.run(words, cwd=root, capture_output=True, text=True, preexec_fn=cap, check=False)


def test_too_many_cells_in_one_array(project):
    values = [str(value) for value in range(1500)]
    project.commands[0]["args"] += [argument(name, "mode", value_type="enum", values=values) for name in "ab"]
    project.profile["verbs"] = "surface"
    project.write().derive().take_inventory("lab")
    done = capped(project.root, "plan")
    assert (done.returncode, "limit of 1000000 cells" in done.stderr) == (2, True), done.stderr


def test_too_many_cells_from_lists(project):
    project.models = [model_file(f"m{index}.gguf") for index in range(1100)]
    project.prompts["prompts"] = [{**project.prompt, "id": f"p{index}"} for index in range(1000)]
    project.write().derive().take_inventory("lab")
    done = capped(project.root, "plan")
    assert (done.returncode, "limit of 1000000 cells" in done.stderr) == (2, True), done.stderr


def test_endless_engine_output(project):
    project.config["subject"] = {
        "name": "tool",
        "adapter": "command",
        "command": ["{python}", "tool.py"],
        "version": "1.0.0",
    }
    project.config |= {"engines": {}, "models": {}}
    project.profile["verbs"] = ["list"]
    project.write().put(
        "tool.py", "import sys\nprint('tool')\nwhile 'list' in sys.argv:\n    print('y' * 9999)\n"
    )
    done = capped(project.root, "measure")
    assert "output limit" in done.stderr, done.stderr
    assert capped(project.root, "gate").returncode == 1
