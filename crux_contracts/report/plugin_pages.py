"""Checks and oracles for `explain` and for the manual, from their own docstrings and fields."""

import inspect
import json
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from crux_contracts import entry_points
from crux_contracts.apis.registry import api_names
from crux_contracts.judge.api_check import ApiCase, ApiCheck, ServerCheck
from crux_contracts.model.check import check_class
from crux_contracts.model.oracle import oracle_class
from crux_contracts.report.json import dump
from crux_contracts.report.terminal import Terminal

KINDS = {"checks": (entry_points.CHECKS, check_class), "oracles": (entry_points.ORACLES, oracle_class)}

_MOST_CASES = 16
_PREFACES = {
    "checks": "A profile owes the [checks that it names](contracts.md#checks). "
    "Each is GREEN when its first sentence holds.",
    "oracles": "A [prompt](contracts.md#prompts) names one oracle. "
    "A reply is right when the oracle's first sentence holds.",
}


class Page(NamedTuple):
    """`options` gives each option's default as JSON, or None if it is required."""

    name: str
    paragraphs: list[str]
    options: dict[str, str | None]


def pages_named(name: str) -> list[Page]:
    """Every page of a kind, or those of the check and the oracle with this name. Empty if there is none."""
    return [
        _page(one, load(one))
        for kind, (group, load) in KINDS.items()
        for one in entry_points.installed(group)
        if name in (kind, one)
    ]


def _page(name: str, plugin: type[BaseModel]) -> Page:
    paragraphs = [" ".join(part.split()) for part in inspect.cleandoc(plugin.__doc__ or "").split("\n\n")]
    paragraphs += _cases(plugin)
    options = {
        field.alias or key: None if field.is_required() else json.dumps(field.get_default(), default=str)
        for key, field in plugin.model_fields.items()
        if key != "type"
    }
    return Page(name, paragraphs, options)


def _cases(plugin: type[BaseModel]) -> list[str]:
    """By what they rest on."""
    if not issubclass(plugin, ApiCheck) or issubclass(plugin, ServerCheck):
        return []
    check = plugin.model_construct()
    kinds = (("It runs", False), ("With the echo model it runs", True))
    found = ((how, list(check.owed_cases(api_names(), on_echo=on_echo))) for how, on_echo in kinds)
    tiny = ("With a tiny encoder it runs", list(check.owed_encoder_cases(api_names())))
    more = [tiny] if type(check).encoder_cases_on is not ApiCheck.encoder_cases_on else []
    return [_listed_cases(how, cases) for how, cases in (*found, *more) if cases]


def _listed_cases(how: str, cases: Sequence[tuple[str, ApiCase]]) -> str:
    apis = ", ".join(f"`{api}`" for api in dict.fromkeys(api for api, _ in cases))
    said = [f"{how} on {apis}."]
    for basis, source in (("reference", "the API's reference"), ("convention", "our own convention")):
        names = list(dict.fromkeys(case.name for _, case in cases if case.basis == basis))
        if names == [""]:
            said.append(f"It rests on {source}.")
        elif names:
            which = (
                ", ".join(f"`{name}`" for name in names)
                if len(names) <= _MOST_CASES
                else f"{len(names)} cases"
            )
            said.append(f"By {source}: {which}.")
    return " ".join(said)


def _prose(page: Page) -> list[str]:
    listed = [f"`{key}`" if value is None else f"`{key}: {value}`" for key, value in page.options.items()]
    return [*page.paragraphs, *([f"Options, with their defaults: {', '.join(listed)}."] if listed else [])]


def pages_text(name: str, pages: Sequence[Page], terminal: Terminal) -> str:
    if name in KINDS:
        width = max(len(page.name) for page in pages) + 2
        lines = [line for page in pages for line in terminal.wrap(page.paragraphs[0], page.name.ljust(width))]
        return "\n".join(lines) + "\n"
    blocks = [
        "\n".join(terminal.wrap(text, "" if at else f"{page.name}: ", "strong", hang=0))
        for page in pages
        for at, text in enumerate(_prose(page))
    ]
    return "\n\n".join(blocks) + "\n"


def pages_json(pages: Sequence[Page]) -> str:
    return dump({"schema": "crux-plugins/v1", "plugins": [page._asdict() for page in pages]}, indent=2) + "\n"


def pages_markdown(name: str, pages: Sequence[Page]) -> str:
    blocks = [block for page in pages for block in (f"## {page.name}", *_prose(page))]
    if name in KINDS:
        source = "`crux-contracts explain NAME` prints the same text. `make docs` writes this page."
        index = ", ".join(f"[{page.name}](#{page.name})" for page in pages)
        blocks = [f"# {name.capitalize()}", f"{_PREFACES[name]}\n{source}", index, *blocks]
    return "\n\n".join(blocks) + "\n"
