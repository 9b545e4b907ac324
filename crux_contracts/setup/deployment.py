"""The flags of `check` for a deployed server, as settings of its engine and as a choice of checks."""

import json
import re
import ssl
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crux_contracts.errors import CannotJudge
from crux_contracts.model.check import check_class
from crux_contracts.model.config import EngineSettings
from crux_contracts.model.deployment import Gentle
from crux_contracts.project.tree import TypedPaths
from crux_contracts.setup.check_choice import Choice
from crux_contracts.setup.check_data import first_mistake
from crux_contracts.setup.check_models import Models
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.targets import BASELINE, SUBJECT, Target

_CA_COPY = "ca.crt"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_NOT_GENTLE = "it is not safe on a server in use"
_TIMED_ALONE = ["first-token-short", "first-token-long", "decode-early", "decode-late"]


def targets_of(given: CheckOptions) -> tuple[Target, Target | None]:
    """The server and the baseline. Each has its own headers, and they share the other settings."""
    target = _deployed(Target.parse(SUBJECT, given.target), given.headers, given)
    if len(set(given.models)) > 1 and target.takes_a_model:
        raise CannotJudge("--model chooses among a server's own models, and this command is given its model")
    if given.against is None:
        if given.against_headers:
            raise CannotJudge("--against-header is for the baseline", "Name that with --against.")
        return target, None
    return target, _deployed(Target.parse(BASELINE, given.against), given.against_headers, given)


def fitted(choice: Choice, given: CheckOptions, target: Target, models: Models) -> Choice:
    """Without the checks that a gentle run may not send, which it lists as skipped."""
    is_gentle = "gentle" in target.deployment
    if models.templates and (is_gentle or target.other_models):
        what = "--gentle" if is_gentle else "a second --model"
        raise CannotJudge(f"{what} is for a server of real models, and this one gets the echo model")
    if not is_gentle:
        return choice
    unsafe = [name for name in choice.checks if not check_class(name).is_gentle]
    named = [f"`{name}`" for name in unsafe if name in (one.partition("/")[0] for one in given.only)]
    named += ["--min-throughput"] * bool(given.min_throughput) + ["--parallel"] * ((given.parallel or 1) > 1)
    named += ["`replay`"] * ("replay" in unsafe)  # It is chosen only where a flag names its file.
    if named:
        raise CannotJudge(f"--gentle rules out {named[0]}: {_NOT_GENTLE}")
    checks = {name: options for name, options in choice.checks.items() if name not in unsafe}
    if not checks:
        raise CannotJudge(
            f"--gentle rules out every check that is left, such as `{unsafe[0]}`: {_NOT_GENTLE}"
        )
    if "speed" in checks and given.against:
        checks["speed"] = {**checks["speed"], "measures": _TIMED_ALONE}
        unsafe.append("speed throughput")
    if "state" in checks:
        checks["state"] = {"gentle": True}
        unsafe.append("state under load")
    return choice._replace(checks=checks, skipped=dict.fromkeys(unsafe, _NOT_GENTLE) | choice.skipped)


def _deployed(target: Target, headers: Sequence[str], given: CheckOptions) -> Target:
    target = target.with_headers(_named(headers))
    copies = {_CA_COPY: _certificates(given.ca_file)} if given.ca_file else {}
    found: dict[str, Any] = {
        **target.deployment,
        "ca_file": _CA_COPY if copies else None,
        "extra": _fields(given.extra),
        "context": given.context,
        "gentle": _limits(given),
    }
    settings = {name: value for name, value in found.items() if value not in (None, {})}
    try:
        EngineSettings(**settings)
    except ValidationError as error:
        raise CannotJudge(f"{error.errors()[0]['loc'][0]}: {first_mistake(error.errors()[0])}") from None
    if settings and target.is_ollama:
        hint = "Start ollama yourself, and give its URL."
        raise CannotJudge(f"`ollama serve` is started by us, and takes no `{next(iter(settings))}`", hint)
    return replace(target, deployment=settings, ca_file=given.ca_file, copies=copies)


def _named(headers: Sequence[str]) -> dict[str, str]:
    """No message quotes one, since any part of a mistyped header may be its value."""
    found: dict[str, str] = {}
    for name, _, value in (map(str.strip, one.partition(":")) for one in headers):
        if not (name and value):
            hint = "Write it as 'Name: ${VARIABLE}'. In double quotes, the shell needs that variable set."
            raise CannotJudge(f"header {len(found) + 1} has no name or no value", hint)
        if name in found:
            raise CannotJudge(f"header {len(found) + 1} has the name of an earlier one")
        found[name] = value
    return found


def _fields(extra: str | None) -> object:
    try:
        fields = json.loads("{}" if extra is None else extra)
        json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise CannotJudge(f"--extra is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise CannotJudge("--extra is not a JSON object", """Write it like '{"user": "ci"}'.""")
    return fields


def _limits(given: CheckOptions) -> dict[str, Any] | None:
    """With the defaults, so that a saved project shows them."""
    named = {"requests_per_minute": given.gentle_rate, "tokens": given.gentle_tokens}
    chosen = {name: value for name, value in named.items() if value is not None}
    return Gentle().model_dump() | chosen if given.gentle or chosen else None


def _certificates(file: Path) -> bytes:
    """Nothing else is copied, since the same file may hold a private key."""
    found = b"".join(one + b"\n" for one in _CERTIFICATE.findall(TypedPaths().read(str(file))))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found.decode())
    except (ValueError, ssl.SSLError):
        raise CannotJudge(f"--ca-file {file} holds no certificate in PEM format") from None
    return found
