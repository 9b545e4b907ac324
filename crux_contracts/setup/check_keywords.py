"""The keywords of `api.check` and `api.fuzz` as options. On the command line, click does this job."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_origin, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from crux_contracts.errors import CannotJudge
from crux_contracts.model.wording import did_you_mean
from crux_contracts.setup.check_options import CheckOptions

_RANGES = {
    **dict.fromkeys(("thinking_tokens", "max_tokens", "context", "gentle_tokens"), Field(ge=1)),
    **dict.fromkeys(("max_first_token", "max_long_first_token"), Field(gt=0)),
    **dict.fromkeys(("gentle_rate", "min_rate", "min_throughput"), Field(gt=0)),
    "seconds": Field(gt=0, allow_inf_nan=False),
    "seed": Field(ge=0),
    "max_cases": Field(ge=1),
    "jobs": Field(ge=1),
    "min_accuracy": Field(gt=0, le=1),
    "max_drop": Field(ge=0, lt=1),
    "max_error": Field(gt=0, lt=1),
    "parallel": Field(ge=1, le=256),
    "max_slowdown": Field(gt=1, le=1000),
    "timeout_s": Field(ge=1, le=86400),
}
"""A test holds these to the ranges of the flags."""


def options_from(keywords: Mapping[str, object]) -> CheckOptions:
    """None stands for an option's default. Raises `CannotJudge`."""
    return CheckOptions(**read_keywords(keywords, get_type_hints(CheckOptions), "check"))


def read_keywords(keywords: Mapping[str, object], kinds: Mapping[str, Any], command: str) -> dict[str, Any]:
    """Each as the type that `kinds` gives its name."""
    for name in keywords:
        if name not in kinds:
            raise CannotJudge(
                f"`{name}` is not an option of {command}{did_you_mean(name, kinds)}",
                f"The options are: {', '.join(kinds)}.",
            )
    given = {name: value for name, value in keywords.items() if value is not None or name == "target"}
    return {name: _read(name, kinds[name], value) for name, value in given.items()}


def _read(name: str, kind: Any, value: object) -> Any:
    if get_origin(kind) is Sequence and isinstance(value, str | os.PathLike | dict):
        value = [value]
    value = [*map(_unwrapped, value)] if isinstance(value, list | tuple) else _unwrapped(value)
    if isinstance(value, bool) and kind is not bool:  # pydantic would read True as 1
        raise CannotJudge(f"`{name}` is not a switch, and cannot be {value}")
    try:
        return TypeAdapter(Annotated[kind, _RANGES.get(name)]).validate_python(value)
    except ValidationError as error:
        raise CannotJudge(f"`{name}`: {error.errors()[0]['msg'].removeprefix('Input ')}") from None


def _unwrapped(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
