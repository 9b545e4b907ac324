"""What `check` is pointed at: a URL, or a command with `{port}`."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from crux_contracts.engines.environment import variable
from crux_contracts.engines.openai import OpenAI, Unlisted, api_root, key_variable
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.server import LOOPBACK, PORT
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.draft import Draft, Settings, entry_name, pin, release_number
from crux_contracts.measure.own_program import seen_from
from crux_contracts.model.config import EngineSettings
from crux_contracts.model.wording import did_you_mean
from crux_contracts.system.locks import workspace

SUBJECT, BASELINE = "server", "baseline"

_UNLISTED_MODEL = "default"
_ASSIGNMENT = re.compile(r"\w+=")
_SHELL_ONLY = re.compile(r"&&?|\|\|?|;|[12&]?>.*|<")
_BARE_ADDRESS = re.compile(r"[\w.-]+:\d+(/\S*)?")
_MODELS_SHOWN = 8


@dataclass(frozen=True)
class Target:
    """`name` is the engine's in a project. `model` and `version` are known once the server has been asked."""

    name: str
    url: str | None = None
    command: Sequence[str] = ()
    model: str = ""
    version: str = ""

    @classmethod
    def parse(cls, name: str, typed: str) -> Self:
        typed = typed.strip()
        if _BARE_ADDRESS.fullmatch(typed):
            return cls(name, f"http://{typed}")
        if re.match(r"\w+://", typed):
            return cls(name, typed)
        try:
            words = [os.path.expanduser(word) for word in shlex.split(typed)]  # noqa: PTH111 - not all are paths
        except ValueError as error:
            raise CannotJudge(f"the command cannot be read: {error}") from None
        if not any(PORT in word for word in words):
            raise CannotJudge(
                f"`{typed}` is neither a URL nor a command with {PORT}",
                f'Give http://localhost:8080, or "llama-server -m model.gguf --port {PORT}" in quotes.',
            )
        if operator := next(filter(_SHELL_ONLY.fullmatch, words), None):
            raise CannotJudge(
                f"the command holds `{operator}`, and no shell runs it", "Put it in a script, or in `sh -c`."
            )
        return cls(name, command=["env", *words] if _ASSIGNMENT.match(words[0]) else words)

    @property
    def address(self) -> str:
        """For a shell. A server that we started is gone, so whoever repeats a request starts their own."""
        return shlex.quote(api_root(self.url)) if self.url else f"http://{LOOPBACK}:${{PORT:-8080}}"

    @property
    def key_variable(self) -> str | None:
        return key_variable(self.name, os.environ, as_typed=True)

    def is_same(self, other: "Target") -> bool:
        return (self.url and api_root(self.url), self.command) == (
            other.url and api_root(other.url),
            other.command,
        )

    def key_notes(self) -> list[str]:
        """For a saved project, which never reads OpenAI's own variable."""
        used, own = self.key_variable, variable(self.name, "KEY")
        if used in (None, own):
            return []
        return [f"a project does not read {used}; if the {self.name} needs a key, put it in {own}"]

    def settings(self, project: Path | None = None) -> dict[str, Any]:
        """For crux.yaml. Paths in a saved `project` start from its folder."""
        if self.url:
            return {"adapter": "openai", "url": self.url}
        program, *arguments = self.command
        if project is None:
            words = [str(Path(program).absolute()) if os.sep in program else program, *arguments]
        else:
            program = _seen_from(project, program) if os.sep in program else program
            words = [program, *(_seen_from(project, word) for word in arguments)]
        return {"adapter": "openai", "command": words}

    def asked(self, model: str | None, timeout_s: float, *, or_its_only_one: bool = False) -> Self:
        """Reaches the server, starting it if need be, and learns which model to ask for."""
        settings = EngineSettings(**self.settings())
        with workspace() as folder:
            engine = OpenAI(Setup(self.name, settings, folder, folder, os.environ, as_typed_in=Path.cwd()))
            try:
                engine.programs()
                listed = _models(engine, Bench("local", folder, timeout_s))
                version = engine.version() if listed is not None else ""
            except Unavailable as error:
                raise self._unusable(error) from error
            finally:
                engine.release()
        model = listed[0] if or_its_only_one and listed and len(listed) == 1 else model
        return replace(self, model=self._chosen(model, listed or []), version=version)

    def _chosen(self, model: str | None, listed: Sequence[str]) -> str:
        if not listed:
            return model or _UNLISTED_MODEL
        shown = ", ".join(listed[:_MODELS_SHOWN]) + (", ..." if len(listed) > _MODELS_SHOWN else "")
        if model is None and len(listed) > 1:
            raise CannotJudge(
                f"the {self.name} has {len(listed)} models: {shown}", "Choose one with --model."
            )
        model = model or listed[0]
        spellings = (model, f"{model}:latest")
        found = [name for name in listed if name in spellings]
        found = found or [name for name in listed if name.rpartition("/")[2] in spellings]
        if not found:
            raise CannotJudge(
                f"the {self.name} lists {shown}, and not `{model}`{did_you_mean(model, listed)}"
            )
        return without_path(found[0], listed)

    def _unusable(self, error: Unavailable) -> CannotJudge:
        fault = (error.seen.fault or "") if isinstance(error, Unlisted) else ""
        hint = None
        if fault.startswith(("http_401", "http_403")):
            hint = f"Put its key in CRUX_{self.name.upper()}_KEY or OPENAI_API_KEY."
        elif fault.startswith("unreachable"):
            return CannotJudge(f"nothing answers at {self.url}", "Start the server, or check its port.")
        return CannotJudge(f"the {self.name} cannot be used: {error}", hint)


def draft_for(
    target: Target, baseline: Target | None, checks: dict[str, Settings], project: Path | None = None
) -> Draft:
    """A project that owes `checks` and nothing else."""
    engines = {}
    if baseline:
        renamed = {"model_name": baseline.model} if baseline.model != target.model else {}
        engines[BASELINE] = (
            baseline.settings(project) | renamed | {"pin": pin(baseline.version, BASELINE) or BASELINE}
        )
    models = {entry_name(target.model.rpartition("/")[2]): {"served": target.model}}
    version = release_number(target.version, SUBJECT)
    return Draft(
        SUBJECT,
        version,
        target.settings(project),
        models,
        engines,
        checks=checks,
        baseline=BASELINE if baseline else None,
    )


def without_path(model: str, listed: Sequence[str]) -> str:
    """Some servers list a model by its path, which has no place in a project."""
    short = model.rpartition("/")[2]
    is_unique = sum(name.rpartition("/")[2] == short for name in listed) == 1
    return short if Path(model).is_absolute() and is_unique else model


def _models(engine: OpenAI, bench: Bench) -> list[str] | None:
    """None if the listing fails as only a faulty server's does. The checks will then say what is wrong."""
    try:
        return engine.models(bench)
    except Unlisted as error:
        if error.is_the_servers_fault:
            return None
        raise


def _seen_from(project: Path, word: str) -> str:
    is_file = os.path.isfile(word)  # noqa: PTH113 - it takes a word of any length
    return seen_from(project, Path(word)) if is_file else word
