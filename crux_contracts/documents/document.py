"""Plain data that can say where each of its values was written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from crux_contracts.findings import Location

Step = str | int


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
