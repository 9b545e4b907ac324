"""What else measuring and releasing need of this machine, and how to get what is missing."""

import os
import shutil
from pathlib import Path

from crux_contracts.engines.environment import variable
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding
from crux_contracts.measure.model_files import MODELS_VARIABLE, find_models
from crux_contracts.model.config import Config
from crux_contracts.model.parse import Loaded
from crux_contracts.plan.host_models import select
from crux_contracts.system.network import find_isolation

_HOW_TO_GET = {
    "apr": "Run `cargo install --locked aprender`",
    "llama.cpp": "Run `micromamba install -c conda-forge llama.cpp` or `brew install llama.cpp`",
    "ollama": "Run `micromamba install -c conda-forge ollama` or `brew install ollama`",
    "llamafile": "Download `llamafile` from that project's releases and put it on the PATH",
}


def how_to_get(name: str, adapter: str) -> str:
    if adapter == "hf":
        return (
            "Run `pip install transformers torch`, or set CRUX_HF_PYTHON to a Python that has transformers."
        )
    if adapter == "openai":
        return f"Start the server, and set {variable(name, 'URL')} to its address."
    return (
        f"{_HOW_TO_GET.get(adapter, 'Build or install it')}, or set {variable(name, 'BIN')} to where it is."
    )


def missing_tools() -> list[Finding]:
    findings = []
    if shutil.which("git") is None:
        message = "git is not on the PATH, and `gate --rev`, `tag`, `hooks` and `diff` need it"
        findings.append(Finding("tool-absent", message, severity="warning", hint="Install git."))
    if find_isolation(os.environ.get("PATH", os.defpath)) is None:
        message = "neither bwrap nor unshare works here, so a cell that must run with no network is refused"
        hint = "Install bubblewrap, and allow user namespaces."
        findings.append(Finding("tool-absent", message, severity="warning", hint=hint))
    return findings


def model_files(root: Path, config: Loaded[Config]) -> tuple[list[str], list[Finding]]:
    """The files here that the selectors take. One limited to some hosts may be for another machine."""
    if not config.value.models:
        return [], []
    try:
        found = [model.entry for model in find_models([], root)]
    except CannotJudge as error:
        return [], [Finding("model-absent", error.message, config.at("models", key=True), hint=error.hint)]
    taken: dict[str, None] = {}
    findings = []
    for name, selector in config.value.models.items():
        if selector.template:
            continue
        files, why = select(selector, found)
        taken |= {file.file: None for file in files}
        if not files:
            findings.append(
                Finding(
                    "model-absent",
                    f"the model `{name}` matches no file on this machine" + (f": {why}" if why else ""),
                    config.at("models", name, key=True),
                    "warning" if selector.hosts else "error",
                    hint=f"Set {MODELS_VARIABLE} to the folder that holds the file.",
                )
            )
    return list(taken), findings
