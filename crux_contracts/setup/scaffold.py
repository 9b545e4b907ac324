"""`init`: a new project, for the engines and models found here or around a toy subject."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from crux_contracts.engines.environment import variable
from crux_contracts.engines.openai import OpenAI
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.measure.model_files import MODELS_VARIABLE, LocalModel, find_models, served_model
from crux_contracts.measure.own_program import own_command
from crux_contracts.measure.runner import Options
from crux_contracts.model.base import Name
from crux_contracts.model.config import EngineSettings, Source
from crux_contracts.project import paths
from crux_contracts.project.command_files import read_command
from crux_contracts.setup.asking import without_path
from crux_contracts.setup.check_choice import server_checks
from crux_contracts.setup.check_run import Listener, run_checks, without_unsupported
from crux_contracts.setup.draft import (
    Draft,
    Settings,
    entry_name,
    filled,
    pin,
    refuse_to_overwrite,
    release_number,
    write_files,
)
from crux_contracts.setup.source_choice import choose_source, usual_exclusions
from crux_contracts.system.locks import workspace

ENGINES = ("apr", "llama.cpp", "ollama", "llamafile")
"""What `init` looks for. The first that it finds is the subject."""

_WITHOUT_A_SERVER = ("script", "command")
_LISTING_TIMEOUT_S = 30


def write_example(folder: Path) -> Report:
    names = ("toy.py", paths.CONFIG, paths.READINESS)
    files = {
        name: filled(f"example/{name}", {"source": Source(exclude=usual_exclusions())}) for name in names
    }
    refuse_to_overwrite(folder, files)
    return write_files(
        folder, files, ["the subject is toy.py: edit it after measuring, and the gate refuses"]
    )


def write_project(
    folder: Path,
    model_folders: Sequence[Path],
    subject: str | None = None,
    *,
    try_checks: Listener | None = None,
) -> Report:
    """With `try_checks`, each check is run once, and the contract names those that the subject supports."""
    refuse_to_overwrite(folder)
    versions = _installed_engines(folder)
    built_here = (name for name in ENGINES if own_command(folder, name))
    if (subject := subject or next(built_here, None) or next(iter(versions), None)) is None:
        raise CannotJudge(
            f"none of {', '.join(ENGINES)} was found",
            "Put one on the PATH, or name your own with --subject. "
            "`crux-contracts init --example DIR` needs no engine and no model.",
        )
    settings = _settings_of(folder, subject)
    adapter = settings.get("adapter")
    line = versions.pop(subject, None)
    if line is None or "command" in settings:
        line = _subject_version(folder, subject, settings)
    version = release_number(line, subject, is_file_name=adapter == "openai" and "command" in settings)
    files, passed_over = _model_files(folder, model_folders)
    models = (_served_models(folder, subject, files) if adapter == "openai" else {}) or files
    if not models:
        raise CannotJudge(
            "no GGUF model was found" + "".join(f"; {why}" for why in passed_over[:3]),
            f"Put one in the project's folder, or name its folder with --models DIR or {MODELS_VARIABLE}.",
        )
    if models is not files:
        versions = {}  # The other engines would need the file.
    draft = Draft(
        subject,
        version,
        settings,
        {name: _selector(model, "file") for name, model in models.items()},
        {name: {"pin": pin(line, name)} for name, line in versions.items()},
        ["run"] if adapter in _WITHOUT_A_SERVER else ["run", "chat", "serve"],
    )
    found = [
        f"subject: {subject} {version}; compared with: {', '.join(versions) or 'known answers alone'}",
        *([f"program: {shlex.join(settings['command'])}"] if "command" in settings else []),
        f"models: {', '.join(model.entry.file for model in models.values())}",
    ]
    if adapter == "command":
        found.append(f"before measuring, set `arguments` in {paths.CONFIG} to how {subject} takes a prompt")
    if adapter in _WITHOUT_A_SERVER:
        found.append("left out every check, since it has no server; with `flags`, six run on a command line")
    elif try_checks:
        draft, failing = _with_checks(
            folder, draft, min(models.values(), key=lambda one: one.entry.bytes), try_checks
        )
        found += failing
    flags = [word for one in model_folders for word in ("--models", str(one.absolute()))]
    draft, written, notes = with_source(folder, draft)
    notes += [f"checks: {', '.join(draft.checks)}"] if draft.checks else []
    report = write_files(folder, written, [*found, *notes, *left_out_notes(draft)], flags)
    details = {**report.details, "checks": list(draft.checks), "left_out": draft.left_out}
    return replace(report, details=details)


def with_source(folder: Path, draft: Draft) -> tuple[Draft, dict[str, bytes], list[str]]:
    """The draft with the source that `folder` has, its files, and what to tell the user."""
    words = draft.settings.get("command", ())
    program = [
        *(read_command(words, folder, "").inner if words else ()),
        *words,
        *_scripts(folder, draft.subject),
    ]
    program += draft.settings.get("binary", ())
    source = choose_source(folder, program, known_as=draft.subject if draft.subject in ENGINES else None)
    notes, unproven = list[str](), dict(draft.unproven)
    if "build" in unproven:
        notes.append(f"{unproven['build']}; name its files in `subject.binary`")
        if source is not None:  # Only the team's own word may let another build get this source's tag.
            del unproven["build"]
        else:
            notes[-1] += ", and take `build` out of `unproven` in the contract"
    draft = replace(draft, source=source, unproven=unproven)
    files = draft.files()
    if not os.path.lexists(ignored := folder / ".gitignore"):
        files[".gitignore"] = _ignore_file([*files, paths.SUPPORTED])
    elif ignored.is_file() and b".gguf" not in ignored.read_bytes():
        notes.append("add *.gguf to your .gitignore, so that no model is committed")
    return draft, files, notes


def left_out_notes(draft: Draft) -> list[str]:
    return [f"left out {name}: {why}" for name, why in {**draft.left_out, **draft.cases_left_out}.items()]


def _ignore_file(needed: Sequence[str]) -> bytes:
    folders = dict.fromkeys(name.partition("/")[0] for name in needed if "/" in name)
    kept = "".join(f"!/{folder}/\n!/{folder}/**\n" for folder in folders)
    return f"# The gate reads these, whatever a .gitignore above says.\n{kept}\n*.gguf\n".encode()


def _with_checks(
    folder: Path, draft: Draft, model: LocalModel, listener: Listener
) -> tuple[Draft, list[str]]:
    """Also a line for each check that stays in the contract although it did not pass."""
    draft = replace(draft, checks=server_checks())
    settings = _from_anywhere(folder, draft.settings)
    alone = replace(
        draft, settings=settings, models={"model": _selector(model, "sha256")}, engines={}, verbs=[]
    )
    results = run_checks(alone, Options(model_folders=model.parts), listener)
    if not results[-1].was_answered:
        return draft, [f"the checks could not be tried, so none is left out: {results[-1].why}"]
    failing = [one for one in results if one.word != "GREEN" and not one.is_excused]
    return without_unsupported(draft, results), [
        f"{one.title} is {one.word} now: {one.why}" for one in failing
    ]


def _installed_engines(root: Path) -> dict[str, str]:
    """The version line of each engine that runs here."""
    versions = {}
    for name in ENGINES:
        with suppress(Unavailable):
            versions[name] = _version_line(root, name, {})
    return versions


def _settings_of(root: Path, subject: str) -> Settings:
    """An engine that we do not know is a server if it has an address, else a script or a plain program."""
    try:
        TypeAdapter(Name).validate_python(subject)
    except ValidationError:
        raise CannotJudge(
            f"`{subject}` cannot be a subject's name", "Give a name such as `mine`, not a path or an address."
        ) from None
    if subject not in ENGINES and os.environ.get(variable(subject, "URL")):
        return {"adapter": "openai"}
    if subject not in ENGINES and _scripts(root, subject):
        return {"adapter": "script"}
    settings = {"adapter": None if subject in ENGINES else "command", "command": own_command(root, subject)}
    return {key: value for key, value in settings.items() if value}


def _from_anywhere(root: Path, settings: Settings) -> Settings:
    """With absolute paths, for `root` may not exist yet, and the checks are tried in another folder."""
    words = settings.get("command", ())
    command = [os.path.normpath(root.resolve() / word) if os.sep in word else word for word in words]
    return {**settings, "command": command} if command else settings


def _scripts(root: Path, subject: str) -> list[str]:
    return [f"scripts/{file.name}" for file in root.glob(f"scripts/crux_engine_{subject}.*")]


def _subject_version(root: Path, subject: str, settings: Settings) -> str:
    try:
        return _version_line(root, subject, _from_anywhere(root, settings))
    except Unavailable as error:
        otherwise = (
            f"For a server, set {variable(subject, 'URL')}. "
            f"For a plug-in, write scripts/crux_engine_{subject}.py."
        )
        hint = otherwise if settings == {"adapter": "command"} else None
        raise CannotJudge(f"{subject} cannot be used: {error}", hint) from error


def _version_line(root: Path, name: str, settings: Settings) -> str:
    with workspace() as folder:
        engine = make_engine(Setup(name, EngineSettings(**settings), root.absolute(), folder, os.environ))
        try:
            engine.programs()
            return engine.version()
        finally:
            engine.release()


def _model_files(root: Path, folders: Sequence[Path]) -> tuple[dict[str, LocalModel], list[str]]:
    """Each GGUF file that holds a language model, and why each other file is passed over."""
    found = [model for model in find_models(folders, root) if not model.entry.tiny]
    passed_over = [
        f"{entry.file}: {entry.unreadable or 'it is no GGUF language model'}"
        for entry in (model.entry for model in found)
        if not entry.context_length
    ]
    return _by_name(model for model in found if model.entry.context_length), passed_over


def _served_models(root: Path, subject: str, files: Mapping[str, LocalModel]) -> dict[str, LocalModel]:
    """What the subject's server lists, unless that is one of the `files`."""
    with workspace() as folder:
        engine = OpenAI(Setup(subject, EngineSettings(adapter="openai"), root.absolute(), folder, os.environ))
        try:
            listed = engine.models(Bench("local", folder, _LISTING_TIMEOUT_S))
        except Unavailable as error:
            raise CannotJudge(f"{subject} cannot be used: {error}") from error
        finally:
            engine.release()
    known = {name.rpartition("/")[2].removesuffix(":latest").removesuffix(".gguf") for name in listed}
    if any(Path(model.entry.file).stem in known for model in files.values()):
        return {}
    return _by_name(served_model(without_path(name, listed)) for name in listed)


def _by_name(models: Iterable[LocalModel]) -> dict[str, LocalModel]:
    named: dict[str, LocalModel] = {}
    for model in models:
        entry = model.entry
        stem = entry_name(entry.file.removesuffix(".gguf") if entry.served else Path(entry.file).stem)
        named[f"{stem}-{entry.sha256[:8]}" if stem in named else stem] = model
    return named


def _selector(model: LocalModel, key: str) -> Settings:
    """A model that has a file is selected by its `key`."""
    return {"served": model.entry.served} if model.entry.served else {key: getattr(model.entry, key)}
