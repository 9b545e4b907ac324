"""`init`: a new project, for the engines and models found here or around a toy subject."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from crux_contracts.engines.environment import variable
from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.measure.manifests import derive
from crux_contracts.measure.model_files import MODELS_VARIABLE, find_models
from crux_contracts.model.base import Name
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
    if (subject := subject or next(iter(versions), None)) is None:
        raise CannotJudge(
            f"none of {', '.join(ENGINES)} was found",
            "Put one on the PATH, or name your own with --subject. "
            "`crux-contracts init --example DIR` needs no engine and no model.",
        )
    adapter = _adapter_of(folder, subject)
    number = _RELEASE_NUMBER.search(versions.pop(subject, "") or _subject_version(folder, subject, adapter))
    models = _model_entries(folder, model_folders)
    pins = {name: _pin(line) for name, line in versions.items()}
    version = number[0] if number else _FIRST_VERSION
    values = {"subject": subject, "adapter": adapter, "version": version, "pins": pins, "models": models}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES / "project"), trim_blocks=True, keep_trailing_newline=True
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    files = {name: templates.get_template(name).render(values).encode() for name in _SCHEMAS}
    if not os.path.lexists(folder / ".gitignore"):
        files[".gitignore"] = b"*.gguf\n"
    found = [
        f"subject: {subject} {version}; compared with: {', '.join(pins) or 'known answers alone'}",
        f"models: {', '.join(models.values())}",
    ]
    if adapter == "command":
        found.append(f"before measuring, set `arguments` in {paths.CONFIG} to how {subject} takes a prompt")
    if (ignored := folder / ".gitignore").is_file() and b".gguf" not in ignored.read_bytes():
        found.append("add *.gguf to your .gitignore, so that no model is committed")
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
    for name in ENGINES:
        with suppress(Unavailable):
            versions[name] = _version_line(root, name, None)
    return versions


def _adapter_of(root: Path, subject: str) -> str | None:
    """An engine that we do not know is a server if it has an address, else a script or a plain program."""
    if subject in ENGINES:
        return None
    try:
        TypeAdapter(Name).validate_python(subject)
    except ValidationError:
        raise CannotJudge(
            f"`{subject}` cannot be a subject's name", "Give a name such as `mine`, not a path or an address."
        ) from None
    if os.environ.get(variable(subject, "URL")):
        return "openai"
    return "script" if any(root.glob(f"scripts/crux_engine_{subject}.*")) else "command"


def _subject_version(root: Path, subject: str, adapter: str | None) -> str:
    try:
        return _version_line(root, subject, adapter)
    except Unavailable as error:
        otherwise = (
            f"For a server, set {variable(subject, 'URL')}. "
            f"For a plugin, write scripts/crux_engine_{subject}.py."
        )
        hint = otherwise if adapter == "command" else None
        raise CannotJudge(f"{subject} cannot be used: {error}", hint) from error


def _version_line(root: Path, name: str, adapter: str | None) -> str:
    with workspace() as folder:
        engine = make_engine(
            Setup(name, EngineSettings(adapter=adapter), root.absolute(), folder, os.environ)
        )
        try:
            engine.programs()
            return engine.version()
        finally:
            engine.release()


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
