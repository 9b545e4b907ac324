"""A finding as an entry of a file of cases."""

from typing import Any

from crux_contracts.apis.content import Json
from crux_contracts.documents.edit.emit import inline, is_nested

SCHEMA = "crux-echo-cases/v1"

_MOST_LINES, _WIDTH = 10, 96


def yaml_lines(case: Json) -> list[str]:
    """As an item of a list. Long values get lines of their own, as deep as ten lines allow."""
    layouts = (_lines([case], depth, "") for depth in range(2, 7))
    first = next(layouts)
    return max((one for one in layouts if len(one) <= _MOST_LINES), key=len, default=first)


def _lines(value: Any, depth: int, indent: str) -> list[str]:
    lines = []
    members = value.items() if isinstance(value, dict) else ((None, one) for one in value)
    for key, item in members:
        line = f"{indent}{'-' if key is None else f'{inline(key)}:'} {inline(item)}"
        if not (indent == "" or (depth > 1 and is_nested(item) and len(line) > _WIDTH)):
            lines.append(line)
        elif key is None:
            first, *rest = _lines(item, depth - 1, f"{indent}  ")
            lines += [f"{indent}- {first.lstrip()}", *rest]
        else:
            lines += [f"{indent}{inline(key)}:", *_lines(item, depth - 1, f"{indent}  ")]
    return lines
