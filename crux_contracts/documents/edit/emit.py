"""Data as YAML text that version 1.1 and version 1.2 read alike."""

import json
import re
from typing import Any

from crux_contracts.documents.edit.spans import Span
from crux_contracts.documents.scalars import as_typed

TO_DO = "# TODO: fill this in"
"""Written after an empty text, and taken away again when an edit fills that text in."""

_NOT_TEXT = re.compile(
    r"y|n|yes|no|on|off|true|false|null|[0-9][0-9_:.]*(e[-+]?[0-9]+)?|0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+"
    r"|[0-9]{4}-[0-9].*",
    re.IGNORECASE,
)
_BREAKS_PLAIN = re.compile(r"^\W|: | #|[: ]$")
_BREAKS_FLOW = re.compile(r"[][{},:?]")


def _quoted(text: str) -> str:
    written = json.dumps(text, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in written)


def inline(value: Any, *, in_flow: bool = False) -> str:
    """The value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(inline_pair(key, item) for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(inline(item, in_flow=True) for item in value) + "]"
    if not isinstance(value, str):
        spelling = as_typed(value)
        return spelling if isinstance(spelling, str) else json.dumps(value)
    needs_quotes = (
        not (value and value.isprintable())
        or _NOT_TEXT.fullmatch(value)
        or _BREAKS_PLAIN.search(value)
        or (in_flow and _BREAKS_FLOW.search(value))
    )
    return _quoted(value) if needs_quotes else value


def inline_pair(key: str, value: Any) -> str:
    return f"{inline(key, in_flow=True)}: {inline(value, in_flow=True)}"


def is_nested(value: Any) -> bool:
    """Whether `block` gives the value lines of its own."""
    return isinstance(value, dict | list) and bool(value)


def block(value: dict[str, Any] | list[Any]) -> list[str]:
    """The lines of a collection that is not empty. A list is not indented below its key."""
    lines = []
    if isinstance(value, list):
        for item in value:
            first, *rest = block(item) if is_nested(item) else [inline(item)]
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
        return lines
    for key, item in value.items():
        if is_nested(item):
            lines += [f"{inline(key)}:", *below_key(item)]
        else:
            lines.append(f"{inline(key)}: {inline(item)}" + (f"  {TO_DO}" if item == "" else ""))
    return lines


def below_key(value: dict[str, Any] | list[Any]) -> list[str]:
    return block(value) if isinstance(value, list) else [f"  {line}" for line in block(value)]


def restated(span: Span) -> str:
    """A node of the text on one line, with its aliases written out."""
    if span.target:
        return restated(span.target)
    if span.kind == "list":
        return "[" + ", ".join(map(restated, span.children)) + "]"
    if span.kind == "mapping":
        return "{" + ", ".join(f"{restated(key)}: {restated(value)}" for key, value in span.members) + "}"
    if span.style or "\n" in span.text or _BREAKS_FLOW.search(span.text):
        return _quoted(span.text)
    return span.text or "null"
