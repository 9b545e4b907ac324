"""The inputs of the speed benchmark. Synthetic, except for the surface and correspondence of the real apr."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from crux_contracts.project import paths
from tests.support.project import MODEL, ProjectDouble, leaf, model_file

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


def upstream_with_surface(folder: Path) -> list[str]:
    """Sixteen pairs of host and model, under the real surface."""
    flags = upstream_release(folder, 8, rows=False)
    shutil.copy(REPOSITORY / paths.SURFACE, folder / "surface.json")
    return [*flags, "--surface", "surface.json"]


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


def with_a_receipts_block(folder: Path) -> None:
    """This repository's project, with the README block that makes `derive` judge every receipt."""
    for name in (paths.CONTRACTS, paths.EVIDENCE, "docs"):
        shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(REPOSITORY / paths.CONFIG, folder)
    readme = (REPOSITORY / "README.md").read_text()
    (folder / "README.md").write_text(f"{readme}\n<!-- crux:begin receipts -->\n<!-- crux:end -->\n")
    derive = [sys.executable, "-m", "crux_contracts", "-C", folder, "derive", "--surface", paths.SURFACE]
    subprocess.run(derive, check=True, capture_output=True)


def peer_inputs(folder: Path) -> None:
    """`gate-15000.json` and `gate-150000.json`, which conftest and plain pySHACL read."""
    subprocess.run([sys.executable, BENCH / "generate.py", folder, *map(str, MODELS_FOR)], check=True)
