"""A cell's own arguments: filling them in, and letting them win over our defaults."""

import re
from collections.abc import Sequence
from pathlib import Path

from crux_contracts.engines.protocol import Bench, Unavailable
from crux_contracts.model.request import Request

_PLACEHOLDER = re.compile(r"\{(model|input|scratch)\}")


def filled(request: Request, bench: Bench, prompt: str | None, model: Path | None) -> list[str]:
    """The request's arguments, with `{model}`, `{input}` and `{scratch}` replaced."""

    def value(match: re.Match[str]) -> str:
        if match[1] == "scratch":
            return str(bench.scratch)
        if match[1] == "input":
            return str(input_file(bench, prompt or ""))
        if model is None:
            raise Unavailable("the arguments hold {model}, but the cell has no model")
        return str(model)

    return [_PLACEHOLDER.sub(value, word) for word in request.arguments]


def input_file(bench: Bench, prompt: str) -> Path:
    path = bench.scratch / "input.txt"
    path.write_bytes(prompt.encode())
    return path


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
