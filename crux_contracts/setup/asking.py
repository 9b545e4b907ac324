"""What `check` asks a server outside any case: its models, its version and its APIs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from crux_contracts.apis.registry import api_named, api_names
from crux_contracts.encoder.model import TinyEncoder
from crux_contracts.engines.base_url import api_root
from crux_contracts.engines.model_names import Unlisted
from crux_contracts.engines.ollama import Ollama
from crux_contracts.engines.openai import OpenAI
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.errors import CannotJudge, CannotStart
from crux_contracts.measure.dependencies import command_of, dependencies_of
from crux_contracts.measure.origin import is_code
from crux_contracts.model.config import EngineSettings
from crux_contracts.model.observation import Break
from crux_contracts.model.wording import did_you_mean
from crux_contracts.setup.encoder_flags import apis_told
from crux_contracts.setup.offered_apis import offered_apis
from crux_contracts.setup.targets import SUBJECT, UNLISTED_MODEL, Target
from crux_contracts.system.locks import workspace

if TYPE_CHECKING:
    from crux_contracts.echo.model import EchoModel

_MODELS_SHOWN = 8
_LAST_REQUEST_S = 10
_PROBE_S = 10


def asked(
    target: Target,
    model: str | None,
    timeout_s: float,
    *,
    others: Sequence[str] = (),
    or_its_only_one: bool = False,
    to_save: bool = False,
    find_apis: bool = False,
    echo: "EchoModel | TinyEncoder | None" = None,
) -> Target:
    """Reaches the server, starting it if need be, and learns which model to ask for.

    A command that takes a model is started with `echo`. `others` are further models to check.
    """
    if target.takes_a_model and echo:
        return _asked_with(target, echo, timeout_s, to_save=to_save, find_apis=find_apis)
    with _engine(target) as (engine, setup):
        bench = Bench("local", setup.workspace, timeout_s)
        try:
            engine.programs()
            listed = _models(engine, bench)
            version = engine.version() if listed is not None else ""
            known = _with_its_code(target, engine, setup, bench) if to_save and target.command else target
            known = replace(known, is_base=engine.is_base)
        except Unavailable as error:
            raise _unusable(target, error) from error
        model = listed[0] if or_its_only_one and listed and len(listed) == 1 and not others else model
        chosen = _chosen(target, model, listed or [])
        more = [one for name in others if (one := _chosen(target, name, listed or [])) != chosen]
        known = replace(known, described=f"{chosen} {engine.model_path(bench, chosen) if listed else ''}")
        if find_apis and listed is not None:
            wait_s = min(_PROBE_S, timeout_s / 4)
            try:
                post = partial(engine.post, bench, chosen, wait_s)
                known = replace(known, apis=offered_apis(post, apis_told(target.command)))
            except Unavailable as error:
                raise _unusable(target, error) from error
    short, *rest = (without_path(one, listed) if listed else one for one in dict.fromkeys([chosen, *more]))
    return replace(known, model=short, other_models=rest, listed_as=chosen, version=version)


def _asked_with(
    target: Target, echo: "EchoModel | TinyEncoder", timeout_s: float, *, to_save: bool, find_apis: bool
) -> Target:
    from crux_contracts.echo.files import write_model
    from crux_contracts.encoder.files import write_encoder

    with _engine(target) as (engine, setup):
        try:
            if target.is_ollama:
                apis = [name for name in api_names() if api_named(name).task != "rerank"]
                return replace(target, version=Ollama(setup).version(), apis=apis)
            engine.programs()
            known = replace(target, version=engine.version())
            bench, folder = Bench("local", setup.workspace, timeout_s), setup.workspace / echo.title
            if isinstance(echo, TinyEncoder):
                bench = replace(bench, model=write_encoder(echo, folder))
            else:
                bench = replace(bench, model=write_model(echo, folder), echo=echo)
            engine.models(bench)
            post = partial(engine.post, bench, engine.name_of_its_model(bench), min(_PROBE_S, timeout_s / 4))
            if find_apis:  # An echo model may be unable to show the API that the flags turn on.
                known = replace(known, apis=[*offered_apis(post), *apis_told(target.command)])
            return _with_its_code(known, engine, setup, bench) if to_save else known
        except Unavailable as error:
            raise _unusable(target, error) from error


def silence(target: Target) -> Break | None:
    """Why a server at a URL no longer answers. One that we started is stopped anyway."""
    if target.url is None:
        return None
    # With its route spelt out, no wait goes into finding that again.
    url = f"{api_root(target.url)}{'' if target.is_base else '/v1'}/chat/completions?{target.query}"
    with _engine(replace(target, url=url)) as (engine, _), suppress(Unavailable):
        return engine.silence(api_named(target.apis[0]), target.listed_as, _LAST_REQUEST_S)
    return None


@contextmanager
def _engine(target: Target) -> Iterator[tuple[OpenAI, Setup]]:
    with workspace() as folder:
        for name, content in target.copies.items():
            (folder / name).write_bytes(content)
        settings = EngineSettings(**target.settings())
        setup = Setup(target.name, settings, folder, folder, os.environ, as_typed_in=Path.cwd())
        engine = OpenAI(setup)
        try:
            yield engine, setup
        finally:
            engine.release()


def _with_its_code(target: Target, engine: OpenAI, setup: Setup, bench: Bench) -> Target:
    named = command_of(setup).files
    loaded = dependencies_of(named, setup)
    known = {file.resolve() for file in named}
    starts = [file for file in engine.listening_files(bench) if is_code(file) and file not in known]
    return replace(
        target, starts=starts, hides_code=not starts and (loaded.starts_more or loaded.imports_more)
    )


def _chosen(target: Target, model: str | None, listed: Sequence[str]) -> str:
    if not listed:
        return model or UNLISTED_MODEL
    shown = ", ".join(listed[:_MODELS_SHOWN]) + (", ..." if len(listed) > _MODELS_SHOWN else "")
    if model is None and len(listed) > 1:
        raise CannotJudge(f"the {target.name} has {len(listed)} models: {shown}", "Choose one with --model.")
    model = model or listed[0]
    spellings = (model, f"{model}:latest")
    found = [name for name in listed if name in spellings]
    found = found or [name for name in listed if name.rpartition("/")[2] in spellings]
    if not found:
        raise CannotJudge(f"the {target.name} lists {shown}, and not `{model}`{did_you_mean(model, listed)}")
    return found[0]


def _unusable(target: Target, error: Unavailable) -> CannotJudge:
    response = error.response if isinstance(error, Unlisted) else None
    hint, kind = None, CannotStart if target.name == SUBJECT else CannotJudge
    if response and response.status in (401, 403):
        kind = CannotJudge
        hint = f"Put its key in CRUX_{target.name.upper()}_KEY, or send it with {target.header_flag}."
    elif response and response.failed_in_tls:
        hint = "Name the certificate, or its authority's, with --ca-file or SSL_CERT_FILE."
        return CannotJudge(
            f"the {target.name} cannot be used: {response.error}", hint if response.is_untrusted else None
        )
    elif response and response.broke in ("unreachable", "dropped") and not response.is_cut_short:
        return kind(f"nothing answers at {target.url}", "Start the server, or check its port.")
    return kind(f"the {target.name} cannot be used: {error}", hint)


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
