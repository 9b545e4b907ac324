"""Plain data that can say where each value was written, or else why a text holds no such data."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from crux_contracts.findings import Finding, Location
from crux_contracts.limits import MAX_NESTING

Step = str | int

Position = tuple[int, int]

CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)
_FALSE_SPACE = re.compile(r"[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]")


class Positions(Protocol):
    def find(self, path: Sequence[Step], key: bool) -> tuple[int, int]:
        """The line and column of the value at `path`, or of its nearest ancestor that exists."""


@dataclass(slots=True, eq=False)
class Document:
    """`data` is made of dicts with text keys, lists, text, numbers, booleans and None. Never change it."""

    file: str
    data: Any
    positions: Positions

    def locate(self, *path: Step, key: bool = False) -> Location:
        """Where the value at `path` starts, or with `key` its name. An absent one gives its ancestor's."""
        return Location(self.file, *self.positions.find(path, key))


def spell_path(path: Sequence[Step]) -> str:
    """`profiles.smoke.verbs[0]`"""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


class Malformed(Exception):
    def __init__(self, rule: str, message: str, position: Position = (1, 1), hint: str | None = None) -> None:
        super().__init__(message)
        self.rule = rule
        self.message = message
        self.position = position
        self.hint = hint

    def finding(self, file: str) -> Finding:
        return Finding(self.rule, self.message, Location(file, *self.position), hint=self.hint)


def position_of(text: str, offset: int, first_line: int = 1) -> Position:
    return first_line + text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset)


def shorten(text: str, length: int = 60) -> str:
    """Part of a file, fit to be quoted on one line of a message."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:length])
    return shown + "..." if len(text) > length else shown


def duplicate_key(key: str, first: Position, second: Position) -> Malformed:
    if first[0] == second[0]:
        places = f"line {first[0]}, columns {first[1]} and {second[1]}"
    else:
        places = f"lines {first[0]} and {second[0]}"
    return Malformed("key-duplicated", f"the key `{shorten(key)}` is given twice, on {places}", second)


def too_deep(position: Position) -> Malformed:
    return Malformed("limit-exceeded", f"nested deeper than the nesting limit of {MAX_NESTING}", position)


def half_character(position: Position) -> Malformed:
    return Malformed("file-encoding", "this escape is half of a surrogate pair, not a character", position)


def false_space(text: str) -> str | None:
    """What to say of a character in `text` that looks like a space, or like nothing, and is neither."""
    found = _FALSE_SPACE.search(text)
    return (
        f"U+{ord(found[0]):04X} ({unicodedata.name(found[0]).lower()}) is not a plain space"
        if found
        else None
    )


def refuse_conflict(text: str) -> None:
    if "<<<<<<<" in text or ">>>>>>>" in text:
        marker = CONFLICT_MARKER.search(text)
        if marker:
            position = position_of(text, marker.start())
            raise Malformed("merge-conflict", "the file holds merge conflict markers", position)
