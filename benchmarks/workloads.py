"""The inputs of the speed benchmark. Synthetic, except for the surface and correspondence of the real apr."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from crux_contracts.project import paths
from tests.support import git
from tests.support.project import MODEL, VERSION, ProjectDouble, leaf, model_file, sha

REPOSITORY = Path(__file__).resolve().parent.parent
BENCH = REPOSITORY.parent / "shared" / "bench"

# Two hosts hold each model, and each pair owes 48 cells.
MODELS_FOR = {15_000: 156, 150_000: 1563}


def upstream_release(folder: Path, models: int, *, rows: bool = True) -> list[str]:
    """Writes a release in upstream's layout, and returns the gate's flags."""
    release = runpy.run_path(str(BENCH / "release.py"))
    documents = release["documents"](models)
    for document in documents.values():
        if not rows and "cells" in document:
            document["cells"] = []
    release["write"](folder, documents)
    return list(release["GATE_ARGUMENTS"])


def own_release(folder: Path, models: int) -> None:
    """A green release in our layout with as many cells, each with the subject's and a comparator's reply."""
    project = ProjectDouble(folder)
    project.commands.append(leaf("chat", MODEL, generates=True))
    project.config["hosts"] = {"alpha": {"backend": "cuda"}, "beta": {"backend": "cuda"}}
    project.models = [
        model_file(f"model-{index}.gguf", thinking_modes=["off", "on"]) for index in range(models)
    ]
    project.profile["verbs"] = ["run", "chat"]
    project.prompts["prompts"] = [
        {
            **project.prompt,
            "id": f"prompt-{index}",
            "messages": [{"role": "user", "content": f"Question {index}: what is the largest planet?"}],
            "control": index == 0,
        }
        for index in range(12)
    ]
    project.build()


def _as_another_build(folder: Path, version: str) -> None:
    """Writes the measured release's receipts once more, as another version with a binary of its own."""
    receipts = folder / paths.RECEIPTS
    (receipts / version).mkdir()
    for file in (receipts / VERSION).glob("*.jsonl"):
        text = file.read_text().replace(f'"version":"{VERSION}"', f'"version":"{version}"')
        (receipts / version / file.name).write_text(text.replace(sha("build 1"), sha(version)))


def with_past_releases(release: Path, folder: Path, count: int) -> None:
    shutil.copytree(release, folder)
    for number in range(count):
        _as_another_build(folder, f"0.{number + 1}.0")


def two_releases(release: Path, folder: Path) -> list[str]:
    """A repository in which each is a commit. Returns those."""
    shutil.copytree(release, folder)
    with patch.dict(os.environ, git.ENVIRONMENT):
        first = git.commit(folder)
        _as_another_build(folder, "1.1.0")
        for file in (folder / paths.HOSTS).iterdir():
            file.write_text(file.read_text().replace(sha("build 1"), sha("1.1.0")))
        config = folder / paths.CONFIG
        config.write_text(config.read_text().replace("subject:\n", "subject:\n  version: 1.1.0\n"))
        return [first, git.commit(folder)]


def with_a_receipts_block(folder: Path) -> None:
    """This repository's project, with the README block that makes `derive` judge every receipt."""
    for name in (paths.CONTRACTS, paths.EVIDENCE, "docs"):
        shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(REPOSITORY / paths.CONFIG, folder)
    readme = (REPOSITORY / "README.md").read_text()
    (folder / "README.md").write_text(f"{readme}\n<!-- crux:begin receipts -->\n<!-- crux:end -->\n")
    derive = [sys.executable, "-m", "crux_contracts", "-C", folder, "derive", "--surface", paths.SURFACE]
    subprocess.run(derive, check=True, capture_output=True)


def peer_inputs(folder: Path, size: int) -> None:
    """`gate-<size>.json`, which conftest and plain pySHACL read."""
    if not (folder / f"gate-{size}.json").exists():
        subprocess.run([sys.executable, BENCH / "generate.py", folder, str(size)], check=True)
