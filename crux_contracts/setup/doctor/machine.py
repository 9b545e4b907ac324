"""What else measuring and releasing need of this machine, and how to get what is missing."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from crux_contracts.engines.environment import variable
from crux_contracts.engines.hub_cache import source_folder
from crux_contracts.engines.protocol import SourceWeights, Unavailable
from crux_contracts.engines.server import PORT
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.measure.model_files import MODELS_VARIABLE, find_models
from crux_contracts.model.config import Config, EngineSettings
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.parse import Loaded
from crux_contracts.model.placeholders import is_a_checkpoint
from crux_contracts.plan.host_models import select
from crux_contracts.project.project import Project
from crux_contracts.system.network import find_isolation

_HOW_TO_GET = {
    "apr": "Run `cargo install --locked aprender`",
    "llama.cpp": "Run `micromamba install -c conda-forge llama.cpp` or `brew install llama.cpp`",
    "ollama": "Run `micromamba install -c conda-forge ollama` or `brew install ollama`",
    "llamafile": "Download `llamafile` from that project's releases and put it on the PATH",
}


def starts_a_server(name: str, settings: EngineSettings) -> bool:
    return settings.adapter_as(name) == "openai" and any(PORT in word for word in settings.command or ())


def how_to_get(name: str, settings: EngineSettings) -> str:
    adapter = settings.adapter_as(name)
    if adapter == "hf":
        return (
            "Run `pip install transformers torch`, or set CRUX_HF_PYTHON to a Python that has transformers."
        )
    if adapter == "openai" and not starts_a_server(name, settings):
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


def model_files(root: Path, config: Loaded[Config]) -> tuple[list[ModelFile], list[Finding]]:
    """The files here that the selectors take. One limited to some hosts may be for another machine."""
    if not config.value.models:
        return [], []
    try:
        found = [model.entry for model in find_models([], root)]
    except CannotJudge as error:
        return [], [Finding("model-absent", error.message, config.at("models", key=True), hint=error.hint)]
    taken: dict[str, ModelFile] = {}
    findings = []
    for name, selector in config.value.models.items():
        if selector.template or selector.encoder:
            continue
        files, why = select(selector, found)
        taken |= {file.file: file for file in files}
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
    return list(taken.values()), findings


def missing_sources(
    project: Project, name: str, models: Sequence[ModelFile], at: Location | None
) -> Iterator[Finding]:
    """For a server that is given `{checkpoint}`. A warning, since no profile need ask it about each model."""
    for model in (one for one in models if not (one.served or one.tiny or is_a_checkpoint(one.file))):
        pinned = project.pinned_weights(model.sha256)
        try:
            source_folder(os.environ, SourceWeights(*pinned) if pinned else None)
        except Unavailable as error:
            message = f"{name} cannot be given {model.file}: {error}"
            hint = f"{name} loads source weights, and not this file."
            yield Finding("model-absent", message, at, "warning", hint=hint)
