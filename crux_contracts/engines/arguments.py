"""A cell's own arguments: filling them in, and letting them win over our defaults."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crux_contracts.engines.job import Job
from crux_contracts.engines.projector import with_its_projector
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.model.placeholders import END_OF_OPTIONS, stray_placeholder

_PLACEHOLDER = re.compile(r"\{(model|prompt|input|scratch)\}")


def filled(job: Job, model: Path | None = None, words: Sequence[str] | None = None) -> list[str]:
    """`words`, or the request's arguments, with placeholders filled. `model` stands in for the user's."""

    def value(found: re.Match[str]) -> str:
        match found[1]:
            case "model":
                return str(model or job.model)
            case "prompt":
                return job.text
            case "input":
                return str(job.file("input.txt", job.text))
            case _:
                return str(job.bench.scratch)

    words = job.request.arguments if words is None else words
    if why := next(filter(None, map(stray_placeholder, words)), None):
        raise Unavailable(why)
    if END_OF_OPTIONS in words:
        at = words.index(END_OF_OPTIONS)
        words = [*words[:at], *["--"] * job.text.startswith("-"), *words[at + 1 :]]
    return [_PLACEHOLDER.sub(value, word) for word in with_its_projector(words, job)]


def with_flags(
    words: Sequence[str], flags: Mapping[str, str], values: Mapping[str, Any], *, even_if_set: bool = False
) -> list[str]:
    """Each value under its flag, before any `--`. A flag that the words set already is left to them."""
    added = []
    for name, flag in flags.items():
        if (given := values.get(name)) is None or (sets(words, flag) and not even_if_set):
            continue
        for value in given if isinstance(given, list) else [given]:
            # Most parsers would take a value that starts with a dash for another option.
            is_joined = str(value).startswith("-") and flag.startswith("--")
            added += [f"{flag}={value}"] if is_joined else [flag, str(value)]
    return inserted(words, added)


def inserted(words: Sequence[str], options: Sequence[str]) -> list[str]:
    """With the options last, or before any `--`."""
    end = next((at for at, word in enumerate(words) if word in ("--", END_OF_OPTIONS)), len(words))
    return [*words[:end], *options, *words[end:]]


def sets(arguments: Sequence[str], *spellings: str) -> bool:
    return any(word.partition("=")[0] in spellings for word in arguments)


def without_number(arguments: Sequence[str], flag: str) -> tuple[list[str], int | None]:
    """The arguments without the flag, and the last whole number that they gave it."""
    pattern, text = rf"\0{re.escape(flag)}[=\0]([0-9]+)(?![^\0])", "\0".join(["", *arguments])
    values = re.findall(pattern, text)
    return re.sub(pattern, "", text).split("\0")[1:], int(values[-1]) if values else None


def default(arguments: Sequence[str], spellings: str, value: object = True) -> list[str]:
    """The first of `spellings` with `value`, unless `arguments` sets any of them or there is no value."""
    names = spellings.split()
    if value is None or value is False or sets(arguments, *names):
        return []
    return [names[0]] if value is True else [names[0], str(value)]


def offline_switch(offline: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """Many parsers refuse a flag that is given twice."""
    return [] if offline and sets(arguments, offline[0].partition("=")[0]) else list(offline)
