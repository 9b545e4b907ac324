"""What `check` is pointed at: a URL, or a command with `{port}`."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crux_contracts.apis.registry import CHAT, api_named, api_names
from crux_contracts.encoder.model import TinyEncoder
from crux_contracts.engines.environment import variable
from crux_contracts.engines.ollama import Ollama
from crux_contracts.engines.openai import OpenAI, Unlisted, api_root, query_of
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.server import LOOPBACK, PORT
from crux_contracts.errors import CannotJudge, CannotStart
from crux_contracts.measure.dependencies import command_of, dependencies_of
from crux_contracts.measure.origin import is_code
from crux_contracts.measure.own_program import seen_from
from crux_contracts.model.config import EngineSettings
from crux_contracts.model.observation import Break
from crux_contracts.model.placeholders import MMPROJ, takes_a_model, takes_a_projector
from crux_contracts.model.wording import did_you_mean
from crux_contracts.project.command_files import ASSIGNMENT, read_command
from crux_contracts.setup.draft import Draft, Settings, entry_name, pin, release_number
from crux_contracts.setup.encoder_flags import apis_told
from crux_contracts.setup.offered_apis import offered_apis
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
from crux_contracts.system.locks import workspace

if TYPE_CHECKING:
    from crux_contracts.echo.model import EchoModel

SUBJECT, BASELINE = "server", "baseline"

PROJECTOR_HINT = f"Add {MMPROJ} to the command, as in `--mmproj {MMPROJ}`."

_UNLISTED_MODEL = "default"
_SHELL_ONLY = re.compile(r"&&?|\|\|?|;|[12&]?>.*|<")
_BARE_ADDRESS = re.compile(r"(\S+@)?[\w.-]+:\d+(/\S*)?")
_PLAIN_WORD = re.compile(r"[\w{}@%+=:,./-]+")
_MODELS_SHOWN = 8
_LAST_REQUEST_S = 10
_PROBE_S = 10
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
    def _header_flag(self) -> str:
        return "--header" if self.name == SUBJECT else "--against-header"

    @property
    def flags(self) -> list[str]:
        """Those with which `check` reaches it in the same way again."""
        words = [
            word for name, value in self.headers.items() for word in (self._header_flag, f"{name}: {value}")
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
        return self.model == _UNLISTED_MODEL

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

    def asked(
        self,
        model: str | None,
        timeout_s: float,
        *,
        others: Sequence[str] = (),
        or_its_only_one: bool = False,
        to_save: bool = False,
        find_apis: bool = False,
        echo: "EchoModel | TinyEncoder | None" = None,
    ) -> Self:
        """Reaches the server, starting it if need be, and learns which model to ask for.

        A command that takes a model is started with `echo`. `others` are further models to check.
        """
        if self.takes_a_model and echo:
            return self._asked_with(echo, timeout_s, to_save=to_save, find_apis=find_apis)
        with self._engine() as (engine, setup):
            bench = Bench("local", setup.workspace, timeout_s)
            try:
                engine.programs()
                listed = _models(engine, bench)
                version = engine.version() if listed is not None else ""
                known = self._with_its_code(engine, setup, bench) if to_save and self.command else self
                known = replace(known, is_base=engine.is_base)
            except Unavailable as error:
                raise self._unusable(error) from error
            model = listed[0] if or_its_only_one and listed and len(listed) == 1 and not others else model
            chosen = self._chosen(model, listed or [])
            more = [one for name in others if (one := self._chosen(name, listed or [])) != chosen]
            known = replace(known, described=f"{chosen} {engine.model_path(bench, chosen) if listed else ''}")
            if find_apis and listed is not None:
                wait_s = min(_PROBE_S, timeout_s / 4)
                try:
                    post = partial(engine.post, bench, chosen, wait_s)
                    known = replace(known, apis=offered_apis(post, apis_told(self.command)))
                except Unavailable as error:
                    raise self._unusable(error) from error
        short, *rest = (
            without_path(one, listed) if listed else one for one in dict.fromkeys([chosen, *more])
        )
        return replace(known, model=short, other_models=rest, listed_as=chosen, version=version)

    def _asked_with(
        self, echo: "EchoModel | TinyEncoder", timeout_s: float, *, to_save: bool, find_apis: bool
    ) -> Self:
        from crux_contracts.echo.files import write_model
        from crux_contracts.encoder.files import write_encoder

        with self._engine() as (engine, setup):
            try:
                if self.is_ollama:
                    apis = [name for name in api_names() if api_named(name).task != "rerank"]
                    return replace(self, version=Ollama(setup).version(), apis=apis)
                engine.programs()
                known = replace(self, version=engine.version())
                bench, folder = Bench("local", setup.workspace, timeout_s), setup.workspace / echo.title
                if isinstance(echo, TinyEncoder):
                    bench = replace(bench, model=write_encoder(echo, folder))
                else:
                    bench = replace(bench, model=write_model(echo, folder), echo=echo)
                engine.models(bench)
                post = partial(
                    engine.post, bench, engine.name_of_its_model(bench), min(_PROBE_S, timeout_s / 4)
                )
                if find_apis:  # An echo model may be unable to show the API that the flags turn on.
                    known = replace(known, apis=[*offered_apis(post), *apis_told(self.command)])
                return known._with_its_code(engine, setup, bench) if to_save else known
            except Unavailable as error:
                raise self._unusable(error) from error

    def silence(self) -> Break | None:
        """Why a server at a URL no longer answers. One that we started is stopped anyway."""
        if self.url is None:
            return None
        # With its route spelt out, no wait goes into finding that again.
        url = f"{api_root(self.url)}{'' if self.is_base else '/v1'}/chat/completions?{self.query}"
        with replace(self, url=url)._engine() as (engine, _), suppress(Unavailable):
            return engine.silence(api_named(self.apis[0]), self.listed_as, _LAST_REQUEST_S)
        return None

    @contextmanager
    def _engine(self) -> Iterator[tuple[OpenAI, Setup]]:
        with workspace() as folder:
            for name, content in self.copies.items():
                (folder / name).write_bytes(content)
            settings = EngineSettings(**self.settings())
            setup = Setup(self.name, settings, folder, folder, os.environ, as_typed_in=Path.cwd())
            engine = OpenAI(setup)
            try:
                yield engine, setup
            finally:
                engine.release()

    def _with_its_code(self, engine: OpenAI, setup: Setup, bench: Bench) -> Self:
        named = command_of(setup).files
        loaded = dependencies_of(named, setup)
        known = {file.resolve() for file in named}
        starts = [file for file in engine.listening_files(bench) if is_code(file) and file not in known]
        return replace(
            self, starts=starts, hides_code=not starts and (loaded.starts_more or loaded.imports_more)
        )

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
        return found[0]

    def _unusable(self, error: Unavailable) -> CannotJudge:
        response = error.response if isinstance(error, Unlisted) else None
        hint, kind = None, CannotStart if self.name == SUBJECT else CannotJudge
        if response and response.status in (401, 403):
            kind = CannotJudge
            hint = f"Put its key in CRUX_{self.name.upper()}_KEY, or send it with {self._header_flag}."
        elif response and response.failed_in_tls:
            hint = "Name the certificate, or its authority's, with --ca-file or SSL_CERT_FILE."
            return CannotJudge(
                f"the {self.name} cannot be used: {response.error}", hint if response.is_untrusted else None
            )
        elif response and response.broke in ("unreachable", "dropped") and not response.is_cut_short:
            return kind(f"nothing answers at {self.url}", "Start the server, or check its port.")
        return kind(f"the {self.name} cannot be used: {error}", hint)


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


def without_path(model: str, listed: Sequence[str]) -> str:
    """Some servers list a model by its path, which has no place in a project."""
    short = Path(model).name
    is_unique = sum(Path(name).name == short for name in listed) == 1
    is_path = Path(model).is_absolute() or os.path.exists(model)  # noqa: PTH110 - it takes any length
    return short if is_path and short and is_unique else model


def _models(engine: OpenAI, bench: Bench) -> list[str] | None:
    """None if the listing fails as only a faulty server's does. The checks will then say what is wrong."""
    try:
        return engine.models(bench)
    except Unlisted as error:
        if error.is_the_servers_fault:
            return None
        raise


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
