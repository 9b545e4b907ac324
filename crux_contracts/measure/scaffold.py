"""`init`: a new project, for the engines and models found here or around a toy subject."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.measure.manifests import derive
from crux_contracts.measure.model_files import MODELS_VARIABLE, find_models
from crux_contracts.model.config import EngineSettings
from crux_contracts.project import paths
from crux_contracts.resources import shipped
from crux_contracts.system.atomic import write_atomic
from crux_contracts.system.locks import workspace

ENGINES = ("apr", "llama.cpp", "ollama", "llamafile")
"""What `init` looks for. The first that it finds is the subject."""

_TEMPLATES = Path(__file__).with_name("templates")
_SCHEMAS = {paths.CONFIG: "project", paths.READINESS: "release-readiness", paths.PROMPTS: "prompts"}
_DERIVED = (paths.SURFACE, paths.RATCHET, paths.CORRESPONDENCE, paths.SUPPORTED)
_RELEASE_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)+(?:-[0-9A-Za-z]+(?:[.-][0-9A-Za-z]+)*)?")
_BUILD_ID = re.compile(r"\b[0-9a-f]{7,40}\b")
_FIRST_VERSION = "0.1.0"


def write_example(folder: Path) -> Report:
    names = ("toy.py", paths.CONFIG, paths.READINESS)
    files = {name: (_TEMPLATES / "example" / name).read_bytes() for name in names}
    _refuse_to_overwrite(folder, files)
    return _write(
        folder, files, ["the subject is toy.py: edit it after measuring, and the gate turns red"], []
    )


def write_project(folder: Path, model_folders: Sequence[Path], subject: str | None = None) -> Report:
    import jinja2

    _refuse_to_overwrite(folder, _SCHEMAS)
    versions = _installed_engines(folder)
    subject = subject or next(iter(versions), None)
    if subject not in versions:
        raise CannotJudge(
            f"{subject} was not found" if subject else f"none of {', '.join(ENGINES)} was found",
            "Put the engine on the PATH. `crux-contracts init --example DIR` needs no engine and no model.",
        )
    assert subject is not None
    number = _RELEASE_NUMBER.search(versions.pop(subject))
    models = _model_entries(folder, model_folders)
    pins = {name: _pin(line) for name, line in versions.items()}
    values = {"subject": subject, "version": number[0] if number else _FIRST_VERSION, "pins": pins}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES / "project"), trim_blocks=True, keep_trailing_newline=True
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    files = {name: templates.get_template(name).render(values, models=models).encode() for name in _SCHEMAS}
    if not os.path.lexists(folder / ".gitignore"):
        files[".gitignore"] = b"*.gguf\n"
    found = [
        f"subject: {subject} {values['version']}; compared with: {', '.join(pins) or 'known answers alone'}",
        f"models: {', '.join(models.values())}",
    ]
    flags = [word for one in model_folders for word in ("--models", str(one.absolute()))]
    return _write(folder, files, found, flags)


def _refuse_to_overwrite(folder: Path, names: Mapping[str, object]) -> None:
    wanted = [*_with_schemas(names), *_DERIVED]
    wanted += [name.replace(".yaml", ".yml") for name in wanted if name.endswith(".yaml")]
    if present := [name for name in wanted if os.path.lexists(folder / name)]:
        raise CannotJudge(
            f"{folder / present[0]} exists already, and `init` overwrites nothing", "Give it a new folder."
        )


def _with_schemas(names: Mapping[str, object]) -> list[str]:
    return [*names, *(f".crux/schemas/{_SCHEMAS[name]}.json" for name in names if name in _SCHEMAS)]


def _write(folder: Path, files: Mapping[str, bytes], found: list[str], measure_flags: list[str]) -> Report:
    for name in _with_schemas(files):
        write_atomic(folder / name, files.get(name) or (shipped("schemas") / Path(name).name).read_bytes())
    derived = derive(folder)
    tool = ["crux-contracts", *([] if folder.resolve() == Path.cwd() else ["-C", str(folder)])]
    steps = [f"  {shlex.join([*tool, *words])}" for words in (["measure", *measure_flags], ["gate"])]
    notes = [f"wrote {', '.join(files)} and the manifests in {paths.EVIDENCE}/", *found, "next:", *steps]
    return Report(derived.findings, details={"files": _with_schemas(files)}, notes=notes)


def _installed_engines(root: Path) -> dict[str, str]:
    """The version line of each engine that runs here."""
    versions = {}
    with workspace() as folder:
        for name in ENGINES:
            (folder / name).mkdir()
            with suppress(Unavailable):
                engine = make_engine(
                    Setup(name, EngineSettings(), root.absolute(), folder / name, os.environ)
                )
                try:
                    engine.programs()
                    versions[name] = engine.version()
                finally:
                    engine.release()
    return versions


def _pin(version_line: str) -> str:
    found = _RELEASE_NUMBER.search(version_line) or _BUILD_ID.search(version_line)
    return found[0] if found else version_line


def _model_entries(root: Path, folders: Sequence[Path]) -> dict[str, str]:
    """A name for each GGUF file that holds a language model."""
    entries: dict[str, str] = {}
    passed_over = []
    for model in (found.entry for found in find_models(folders, root)):
        if not model.context_length:
            passed_over.append(f"{model.file}: {model.unreadable or 'it is no GGUF language model'}")
            continue
        stem = re.sub(r"[^a-z0-9._+-]+", "-", Path(model.file).stem.lower()).strip("._+-") or "model"
        entries[f"{stem}-{model.sha256[:8]}" if stem in entries else stem] = model.file
    if not entries:
        raise CannotJudge(
            "no GGUF model was found" + "".join(f"; {why}" for why in passed_over[:3]),
            f"Put one in the project's folder, or name its folder with --models DIR or {MODELS_VARIABLE}.",
        )
    return entries
