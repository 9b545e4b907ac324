"""One project gates a program's command, chat, server and tools, beside its previous release."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.engines import real_model
from tests.support.git import git

PROJECT = Path(__file__).with_name("myllm")


def test_the_project_has_under_40_lines():
    assert sum(len(file.read_text().splitlines()) for file in PROJECT.rglob("*.yaml")) < 40


@pytest.fixture
def release(shared, current_llama_cpp, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("CRUX_MODELS", str(real_model().parent))
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["CRUX_LLAMA_CPP_BIN"], os.environ["PATH"]]))
    root, text = shutil.copytree(PROJECT, tmp_path / "project"), (shared / "prototypes/myllm.py").read_text()
    # The port after its own may be taken, by any connection that another test has made.
    free = 'back_port = socket.create_server(("127.0.0.1", 0)).getsockname()[1]; '
    text = text.replace("a.port + 1", "back_port").replace('back = f"', f'{free}back = f"')
    (root / "previous").mkdir()
    (root / "previous/myllm.py").write_text(text)

    def tag(bug, *selection):
        changed = text.replace('VERSION = "1.0.0"', 'VERSION = "1.1.0"').replace('BUG = ""', f'BUG = "{bug}"')
        (root / "myllm.py").write_text(changed)
        git(root, "init", "-q")
        for command in (["derive"], ["measure", *selection]):
            cli("-C", root, *command)
        git(root, "add", "-A")
        git(root, "commit", "-qm", "Measure")
        return cli("-C", root, "tag", "v1.1.0", "--format", "json"), git(root, "tag")

    return tag


@pytest.mark.engines
@pytest.mark.timed
def test_the_healthy_release_is_tagged(release):
    """The project allows 1.6 times the time, since on a shared machine 1.2 can be too noisy to tell."""
    report, tags = release("")
    assert (report.json["findings"], tags.split()) == ([], ["v1.1.0"])


@pytest.mark.engines
@pytest.mark.parametrize(
    ("bug", "cell", "said"),
    [
        ("stop", "stop/*.gguf", "stop"),
        ("max_tokens", "max-tokens/*.gguf", "max_tokens"),
        ("system", "system-prompt/*/run", "system"),
        ("stream", "stream/*", "stream"),
        ("quantize", "quantize/*", "cut short"),
        ("memory", "memory/*/run", "peak memory"),
        pytest.param("slow", "speed/*", "the time", marks=pytest.mark.timed),
    ],
)
def test_each_planted_bug_is_refused_by_name(release, bug, cell, said):
    """Only the cell that shows it is measured, to save time."""
    report, tags = release(bug, "--cell", cell)
    reds = [one["message"] for one in report.errors if "is RED" in one["message"]]
    assert reds and all(said in one.partition("is RED")[2] for one in reds)
    assert not tags
