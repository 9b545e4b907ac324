"""Positions in a JSON text, worked out only when a finding needs one.

A look-up skims the containers on its path with the C scanner. Large containers keep their index, and
lines are counted by blocks, so that many look-ups cost no more than one pass over the text.
"""

import json
import re
from collections.abc import Iterator, Sequence

from crux_contracts.documents.document import Step
from crux_contracts.documents.malformed import Position

_BLOCK = 2048
_END = -1
_BLANK = re.compile(r"\s*")
_SEPARATOR = re.compile(r"[\s,:]*")
# Objects are skimmed to a boolean, so that stepping over a large value builds no copy of it.
_skim = json.JSONDecoder(object_pairs_hook=bool).raw_decode

Member = tuple[int, int]
"""The offsets of a key and of its value. In a list they are the same."""


class JsonPositions:
    """For a text that is known to be valid JSON."""

    __slots__ = ("_blocks", "_first_line", "_indexes", "_text")

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text = text
        self._first_line = first_line
        self._indexes: dict[int, dict[Step, Member]] | None = None
        self._blocks: list[tuple[int, int]] | None = None

    def find(self, path: Sequence[Step], key: bool) -> Position:
        key_offset = offset = self._after(_BLANK, 0)
        for step in path:
            member = self._member(offset, step)
            if member is None:
                return self._position(key_offset)
            key_offset, offset = member
        return self._position(key_offset if key else offset)

    def _after(self, filler: re.Pattern[str], offset: int) -> int:
        match = filler.match(self._text, offset)
        return match.end() if match else offset

    def _member(self, container: int, step: Step) -> Member | None:
        if self._indexes and container in self._indexes:
            return self._indexes[container].get(step)
        members = self._members(container)
        index: dict[Step, Member] = {}
        for name, member in members:
            index[name] = member
            if member[1] - container > _BLOCK:
                index.update(members)
                self._indexes = self._indexes or {}
                self._indexes[container] = index
                break
            if name == step:
                break
        return index.get(step)

    def _members(self, container: int) -> Iterator[tuple[Step, Member]]:
        """Each member, and then the closing bracket, which shows the size of the last member."""
        text = self._text
        if text[container] not in "[{":
            return
        offset, count = self._after(_BLANK, container + 1), 0
        while text[offset] not in "]}":
            name, key_offset = count, offset
            if text[container] == "{":
                name, offset = _skim(text, offset)
                offset = self._after(_SEPARATOR, offset)
            yield name, (key_offset, offset)
            offset, count = self._after(_SEPARATOR, _skim(text, offset)[1]), count + 1
        yield _END, (offset, offset)

    def _position(self, offset: int) -> Position:
        """Each block is known by the line it starts in and the offset at which that line starts."""
        if self._blocks is None:
            self._blocks = [(self._first_line, 0)]
        while len(self._blocks) <= offset // _BLOCK:
            self._blocks.append(
                self._advance(self._blocks, len(self._blocks) - 1, len(self._blocks) * _BLOCK)
            )
        line, line_start = self._advance(self._blocks, offset // _BLOCK, offset)
        return line, offset - line_start + 1

    def _advance(self, blocks: list[tuple[int, int]], block: int, offset: int) -> tuple[int, int]:
        line, line_start = blocks[block]
        start = block * _BLOCK
        return (
            line + self._text.count("\n", start, offset),
            max(line_start, self._text.rfind("\n", start, offset) + 1),
        )
