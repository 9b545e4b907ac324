"""A cell's own arguments: filling them in, and letting them win over our defaults."""

import re
from collections.abc import Sequence
from pathlib import Path

from crux_contracts.engines.job import Job

_PLACEHOLDER = re.compile(r"\{(model|prompt|input|scratch)\}")


def filled(job: Job, model: Path | None = None) -> list[str]:
    """The request's arguments without their placeholders. `model` stands in for the user's own file."""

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

    return [_PLACEHOLDER.sub(value, word) for word in job.request.arguments]


def sets(arguments: Sequence[str], *spellings: str) -> bool:
    return any(word.partition("=")[0] in spellings for word in arguments)


def default(arguments: Sequence[str], spellings: str, value: object = True) -> list[str]:
    """The first of `spellings` with `value`, unless `arguments` sets any of them or there is no value."""
    names = spellings.split()
    if value is None or value is False or sets(arguments, *names):
        return []
    return [names[0]] if value is True else [names[0], str(value)]


def offline_switch(offline: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """Many parsers refuse a flag that is given twice."""
    return [] if offline and sets(arguments, offline[0].partition("=")[0]) else list(offline)
