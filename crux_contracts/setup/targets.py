"""What `check` is pointed at: a URL, or a command with `{port}`."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from crux_contracts.apis.registry import CHAT
from crux_contracts.engines.base_url import api_root, query_of
from crux_contracts.engines.environment import variable
from crux_contracts.engines.server import LOOPBACK, PORT
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.own_program import seen_from
from crux_contracts.model.placeholders import MMPROJ, takes_a_model, takes_a_projector
from crux_contracts.project.command_files import ASSIGNMENT, read_command
from crux_contracts.setup.draft import Draft, Settings, entry_name, pin, release_number
from crux_contracts.system.credentials import (
    expanded,
    expanded_header,
    for_a_shell,
    header_with_references,
    is_secret_name,
    remember,
    remember_header,
    with_references,
)

SUBJECT, BASELINE = "server", "baseline"

PROJECTOR_HINT = f"Add {MMPROJ} to the command, as in `--mmproj {MMPROJ}`."

UNLISTED_MODEL = "default"
_SHELL_ONLY = re.compile(r"&&?|\|\|?|;|[12&]?>.*|<")
_BARE_ADDRESS = re.compile(r"(\S+@)?[\w.-]+:\d+(/\S*)?")
_PLAIN_WORD = re.compile(r"[\w{}@%+=:,./-]+")
_OWN_KEYS = ("API_KEY", "LLAMA_API_KEY", "VLLM_API_KEY")


@dataclass(frozen=True)
class Target:
    """`name` is the engine's in a project. `url` and `command` name each of its `secrets` as `${VARIABLE}`.

    The rest is known once the server has been asked. `starts` are the files that the process which listens
    runs, where the command itself does not name them. If it `hides_code`, there is more that is not found.
    The URL `is_base` if it takes the place of `/v1`. `deployment` holds further settings of its engine, and
    `copies` the files that they name. `ca_file` is the one that was typed.
    """

    name: str
    url: str | None = None
    command: Sequence[str] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    model: str = ""
    listed_as: str = ""
    version: str = ""
    starts: Sequence[Path] = ()
    hides_code: bool = False
    apis: Sequence[str] = (CHAT,)
    is_base: bool = False
    described: str = ""
    """What it says of its model: the name, and any path."""
    other_models: Sequence[str] = ()
    deployment: Settings = field(default_factory=dict)
    copies: Mapping[str, bytes] = field(default_factory=dict)
    ca_file: Path | None = None

    @classmethod
    def parse(cls, name: str, typed: str) -> Self:
        typed = typed.strip()
        is_url = re.match(r"\w+://", typed) or _BARE_ADDRESS.fullmatch(typed)
        words = [typed if "://" in typed else f"http://{typed}"] if is_url else _words(typed)
        remember(words)
        secrets: dict[str, str] = {}
        words = with_references(words, partial(_variable_for, name, secrets, is_its_key=not is_url))
        if is_url:
            return cls(name, words[0], secrets=secrets)
        if not (any(PORT in word for word in words) or _is_ollama(words)):
            raise CannotJudge(
                f"`{shlex.join(words)}` is neither a URL nor a command with {PORT}",
                f'Give http://localhost:8080, or "llama-server -m model.gguf --port {PORT}" in quotes.',
            )
        if operator := next(filter(_SHELL_ONLY.fullmatch, words), None):
            raise CannotJudge(
                f"the command holds `{operator}`, and no shell runs it", "Put it in a script, or in `sh -c`."
            )
        return cls(name, command=["env", *words] if ASSIGNMENT.match(words[0]) else words, secrets=secrets)

    def with_headers(self, typed: Mapping[str, str]) -> Self:
        secrets, headers = dict(self.secrets), {}
        for name, value in typed.items():
            remember_header(value)
            label = "HEADER_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
            headers[name] = header_with_references(value, partial(_variable_for, self.name, secrets, label))
        return replace(self, secrets=secrets, deployment={**self.deployment, "headers": headers})

    @property
    def headers(self) -> Mapping[str, str]:
        """Each value is named as `${VARIABLE}`."""
        return dict(self.deployment.get("headers", {}))

    @property
    def models(self) -> list[str]:
        return [self.model, *self.other_models] if self.model else []

    @property
    def query(self) -> str:
        return query_of(self.url or "")

    @property
    def header_flag(self) -> str:
        return "--header" if self.name == SUBJECT else "--against-header"

    @property
    def flags(self) -> list[str]:
        """Those with which `check` reaches it in the same way again."""
        words = [
            word for name, value in self.headers.items() for word in (self.header_flag, f"{name}: {value}")
        ]
        extra = self.deployment.get("extra")
        shared = {
            "--ca-file": self.ca_file,
            "--extra": extra and json.dumps(extra),
            "--context": self.deployment.get("context"),
        }
        if self.name == SUBJECT:
            words += [word for name, value in shared.items() if value for word in (name, str(value))]
        return words

    @property
    def address(self) -> str:
        """For a shell. A server that we started is gone, so whoever repeats a request starts their own."""
        if self.url is None:
            return f"http://{LOOPBACK}:${{PORT:-8080}}"
        return for_a_shell(api_root(self.url))

    @property
    def is_ollama(self) -> bool:
        """`ollama serve`, which the adapter for ollama starts and gives each model."""
        return _is_ollama(self.command)

    @property
    def takes_a_model(self) -> bool:
        return self.is_ollama or takes_a_model(self.command)

    @property
    def takes_a_projector(self) -> bool:
        return self.is_ollama or takes_a_projector(self.command)

    @property
    def typed(self) -> str:
        return self.url or " ".join(
            word if _PLAIN_WORD.fullmatch(word) else shlex.quote(word) for word in self.command
        )

    @property
    def is_model_made_up(self) -> bool:
        return self.model == UNLISTED_MODEL

    @property
    def key_variable(self) -> str | None:
        name = variable(self.name, "KEY")
        return name if os.environ.get(name, "").strip() else None

    def is_same(self, other: "Target") -> bool:
        first, second = (
            (
                one.url and api_root(one.url),
                one.query,
                one._routing(),
                [expanded(word, os.environ) for word in one.command],
            )
            for one in (self, other)
        )
        return first == second

    def _routing(self) -> dict[str, str]:
        return {name.lower(): expanded_header(value, os.environ) for name, value in self.headers.items()}

    def secret_notes(self) -> list[str]:
        return [f"the {self.name}'s secret is not shown or saved; put it in {one}" for one in self.secrets]

    def settings(self, project: Path | None = None) -> dict[str, Any]:
        """For crux.yaml. Paths in a saved `project` start from its folder."""
        if self.url:
            return {"adapter": "openai", "url": self.url, **self.deployment}
        adapter, words = ("ollama", self.command[:-1]) if self.is_ollama else ("openai", self.command)
        if project is not None:
            words = read_command(
                words, Path.cwd(), os.environ.get("PATH", ""), partial(seen_from, project)
            ).words
        return {"adapter": adapter, "command": list(words), **self.deployment}


def draft_for(
    target: Target,
    baseline: Target | None,
    checks: dict[str, Settings],
    project: Path | None = None,
    models: Mapping[str, Settings] = {},
) -> Draft:
    """A project that owes `checks` and nothing else, on `models` or else on the one that is served."""
    engines = {}
    if baseline:
        renamed = {"model_name": baseline.model} if baseline.model != target.model else {}
        renamed = {} if target.other_models else renamed  # Each is asked for by its own name.
        pinned = (
            pin(baseline.version, BASELINE, is_file_name=not (baseline.url or baseline.is_ollama)) or BASELINE
        )
        engines[BASELINE] = baseline.settings(project) | renamed | {"pin": pinned}
    version = release_number(target.version, SUBJECT, is_file_name=not (target.url or target.is_ollama))
    starts = [seen_from(project, file) for file in target.starts] if project else []
    return Draft(
        SUBJECT,
        version,
        target.settings(project) | ({"binary": starts} if starts else {}),
        models or _served(target.models),
        engines,
        checks=checks,
        apis=target.apis,
        baseline=BASELINE if baseline else None,
        unproven={"build": "the command starts or loads code that cannot be found"}
        if target.hides_code
        else {},
    )


def _served(models: Sequence[str]) -> dict[str, Settings]:
    entries: dict[str, Settings] = {}
    for model in models:
        name = entry_name(model.rpartition("/")[2])
        entries[f"{name}-{len(entries) + 1}" if name in entries else name] = {"served": model}
    return entries


def _is_ollama(words: Sequence[str]) -> bool:
    is_serve = len(words) > 1 and Path(words[-2]).name == "ollama" and words[-1] == "serve"
    return is_serve and not any(PORT in word for word in words)


def _words(typed: str) -> list[str]:
    try:
        return [os.path.expanduser(word) for word in shlex.split(typed)] or [""]  # noqa: PTH111 - not all are paths
    except ValueError as error:
        raise CannotJudge(f"the command cannot be read: {error}") from None


def _variable_for(
    engine: str, secrets: dict[str, str], label: str, value: str, *, is_its_key: bool = False
) -> str:
    """Adds it to `secrets`, unless the environment has it. A server's own key is also the one to send."""
    known = {**os.environ, **secrets}
    names = [variable(engine, "KEY")] if is_its_key and label in _OWN_KEYS and "," not in value else []
    names += [name for name in known if known[name] == value and is_secret_name(name)]
    own = variable(engine, label if is_secret_name(f"CRUX_{label}") and label != "KEY" else f"{label}_SECRET")
    names += [own, *(f"{own}_{number}" for number in range(2, len(known) + 3))]
    name = next(name for name in names if known.get(name, value) in ("", value))
    if not os.environ.get(name):
        secrets[name] = value
    return name
