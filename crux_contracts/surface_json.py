"""The parts of an `apr-cli-surface/v1.1` document, for `click_surface` and `argparse_surface`.

A subject imports this module, so it needs only the standard library.
"""

import enum
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

Role = Literal["model", "prompt", "input-file", "backend", "sampling", "mode", "other", "unknown"]
SamplingKind = Literal["seed", "temperature", "top_k", "top_p", "min_p", "repeat_penalty", "repeat_last_n"]
Mark = tuple[Role, SamplingKind | None]
Entry = dict[str, Any]

_UNMARKED = {"flag": "mode", "count": "mode", "enum": "mode", "text": "unknown", "path": "unknown"}


def surface(commands: Iterable[Entry], *, name: str, version: str, git_sha: str) -> Entry:
    return {
        "schema": "apr-cli-surface/v1.1",
        "binary": {"name": name, "version": version, "git_sha": git_sha},
        "roles": list(get_args(Role)),
        "global_args": [],
        "commands": sorted(commands, key=lambda entry: entry["path"]),
    }


def command(
    path: list[str],
    arguments: list[Entry],
    subcommands: list[str],
    *,
    hidden: bool,
    generates: bool,
    aliases: Sequence[str] = (),
) -> Entry:
    """A command that takes a prompt generates, whatever `generates` says."""
    return {
        "path": path,
        "key": " ".join(path),
        "aliases": list(aliases),
        "hidden": hidden,
        "foreign": False,
        "leaf": not subcommands,
        "generates": generates or any(one["role"] == "prompt" for one in arguments),
        "subcommands": subcommands,
        "args": arguments,
    }


def argument(
    identifier: str,
    options: Sequence[str],
    *,
    index: int | None,
    required: bool,
    hidden: bool,
    value_type: str,
    count: tuple[int, int | None],
    choices: list[str],
    default: object,
    mark: Mark | None,
) -> Entry:
    """`index` counts positionals from 1. `count` is the least and the most values that it takes."""
    takes_value = value_type not in ("flag", "count")
    role, kind = mark or (_UNMARKED.get(value_type, "other"), None)
    least, most = count if takes_value else (0, 0)
    return {
        "id": identifier,
        **spellings(options),
        "positional": index is not None,
        "index": index,
        "required": required,
        "takes_value": takes_value,
        "hidden": hidden,
        "num_args": {"min": least, "max": most},
        "value_type": value_type,
        "values": ["true", "false"] if value_type == "flag" else choices,
        "default": _plain(default) if takes_value else [],
        "role": role,
        "marker": None,
        "sampling_kind": kind,
        "conflicts_with": [],
    }


def negation(flag: Entry, options: Sequence[str]) -> Entry:
    """The `--no-x` of `--x`, which the surface lists as a flag of its own."""
    return {
        **flag,
        **spellings(options),
        "id": f"not_{flag['id']}",
        "required": False,
        "conflicts_with": [flag["id"]],
    }


def id_by_spelling(options: Sequence[str]) -> str:
    """Flags such as `--upper` and `--lower` may set one variable, and an id names one argument."""
    return max(options, key=len).lstrip("-").replace("-", "_")


def spellings(options: Sequence[str]) -> Entry:
    long = [option[2:] for option in options if option.startswith("--")]
    short = [option[1:] for option in options if not option.startswith("--")]
    return {
        "long": next(iter(long), None),
        "short": next(iter(short), None),
        "long_aliases": long[1:],
        "short_aliases": short[1:],
    }


def _plain(default: object) -> list[str]:
    """Only plain values: a computed default could differ from one machine to the next."""
    values = default if isinstance(default, list | tuple) else [default]
    return [
        value.name if isinstance(value, enum.Enum) else str(value)
        for value in values
        if isinstance(value, str | int | float | enum.Enum)
    ]
