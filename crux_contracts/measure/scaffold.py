"""`init`: a new project, for the engines and models found here or around a toy subject."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from crux_contracts.engines.environment import variable
from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.measure.check_choice import server_checks
from crux_contracts.measure.check_run import Listener, run_checks, without_unsupported
from crux_contracts.measure.draft import (
    TEMPLATES,
    Draft,
    entry_name,
    pin,
    refuse_to_overwrite,
    release_number,
    write_files,
)
from crux_contracts.measure.model_files import MODELS_VARIABLE, LocalModel, find_models
from crux_contracts.measure.runner import Options
from crux_contracts.model.base import Name
from crux_contracts.model.config import EngineSettings
from crux_contracts.project import paths
from crux_contracts.system.locks import workspace

ENGINES = ("apr", "llama.cpp", "ollama", "llamafile")
"""What `init` looks for. The first that it finds is the subject."""

_WITHOUT_A_SERVER = ("script", "command")


def write_example(folder: Path) -> Report:
    names = ("toy.py", paths.CONFIG, paths.READINESS)
    files = {name: (TEMPLATES / "example" / name).read_bytes() for name in names}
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
    if (subject := subject or next(iter(versions), None)) is None:
        raise CannotJudge(
            f"none of {', '.join(ENGINES)} was found",
            "Put one on the PATH, or name your own with --subject. "
            "`crux-contracts init --example DIR` needs no engine and no model.",
        )
    adapter = _adapter_of(folder, subject)
    version = release_number(versions.pop(subject, "") or _subject_version(folder, subject, adapter))
    models = _models(folder, model_folders)
    draft = Draft(
        subject,
        version,
        {"adapter": adapter} if adapter else {},
        {name: {"file": model.entry.file} for name, model in models.items()},
        {name: {"pin": pin(line)} for name, line in versions.items()},
        ["run"] if adapter in _WITHOUT_A_SERVER else ["run", "chat", "serve"],
    )
    found = [
        f"subject: {subject} {version}; compared with: {', '.join(versions) or 'known answers alone'}",
        f"models: {', '.join(model.entry.file for model in models.values())}",
    ]
    if adapter == "command":
        found.append(f"before measuring, set `arguments` in {paths.CONFIG} to how {subject} takes a prompt")
    if adapter in _WITHOUT_A_SERVER:
        found.append("left out every check, since it has no server; with `flags`, six run on a command line")
    elif try_checks:
        draft, failing = _with_checks(
            draft, min(models.values(), key=lambda one: one.entry.bytes), try_checks
        )
        found += failing
    flags = [word for one in model_folders for word in ("--models", str(one.absolute()))]
    return write_draft(folder, draft, found, flags)


def write_draft(
    folder: Path, draft: Draft, found: Sequence[str] = (), measure_flags: Sequence[str] = ()
) -> Report:
    files, notes = draft.files(), list(found)
    if not os.path.lexists(ignored := folder / ".gitignore"):
        files[".gitignore"] = b"*.gguf\n"
    elif ignored.is_file() and b".gguf" not in ignored.read_bytes():
        notes.append("add *.gguf to your .gitignore, so that no model is committed")
    notes += [f"checks: {', '.join(draft.checks)}"] if draft.checks else []
    notes += [f"left out {name}: {why}" for name, why in draft.left_out.items()]
    report = write_files(folder, files, notes, measure_flags)
    return replace(
        report, details={**report.details, "checks": list(draft.checks), "left_out": draft.left_out}
    )


def _with_checks(draft: Draft, model: LocalModel, listener: Listener) -> tuple[Draft, list[str]]:
    """Also a line for each check that stays in the contract although it did not pass."""
    draft = replace(draft, checks=server_checks())
    alone = replace(draft, models={"model": {"sha256": model.entry.sha256}}, engines={}, verbs=[])
    results = run_checks(alone, Options(model_folders=model.parts), listener)
    if not results[-1].was_answered:
        return draft, [f"the checks could not be tried, so none is left out: {results[-1].why}"]
    failing = [one for one in results if one.word in ("RED", "UNMEASURED")]
    return without_unsupported(draft, results), [
        f"{one.name} is {one.word} now: {one.why}" for one in failing
    ]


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
            f"For a plug-in, write scripts/crux_engine_{subject}.py."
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


def _models(root: Path, folders: Sequence[Path]) -> dict[str, LocalModel]:
    """By a name of its own, each GGUF file that holds a language model."""
    models: dict[str, LocalModel] = {}
    passed_over = []
    for model in find_models(folders, root):
        entry = model.entry
        if entry.tiny:
            continue
        if not entry.context_length:
            passed_over.append(f"{entry.file}: {entry.unreadable or 'it is no GGUF language model'}")
            continue
        stem = entry_name(Path(entry.file).stem)
        models[f"{stem}-{entry.sha256[:8]}" if stem in models else stem] = model
    if not models:
        raise CannotJudge(
            "no GGUF model was found" + "".join(f"; {why}" for why in passed_over[:3]),
            f"Put one in the project's folder, or name its folder with --models DIR or {MODELS_VARIABLE}.",
        )
    return models
