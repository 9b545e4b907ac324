"""The source line of a finding, with a marker under its place."""

import re

from crux_contracts.documents.document import Malformed
from crux_contracts.documents.text import decode
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Location
from crux_contracts.project.tree import Tree
from crux_contracts.report.printable import one_line
from crux_contracts.report.terminal import Terminal, Tone, columns

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|(?:[^\s,:\[\]{}]|:(?=[^\s"]))+""")
_CUT = "..."


class Sources:
    """The lines of a tree's files, each file read once."""

    def __init__(self, tree: Tree | None) -> None:
        self._tree = tree
        self._lines: dict[str, list[str]] = {}

    def line(self, place: Location) -> str | None:
        if place.file not in self._lines:
            self._lines[place.file] = self._read(place.file)
        lines = self._lines[place.file]
        return lines[place.line - 1] if 0 < place.line <= len(lines) else None

    def _read(self, file: str) -> list[str]:
        try:
            content = self._tree.read(file) if self._tree else b""
            return decode(content, may_be_cut=True).split("\n")
        except Malformed:
            return content.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n")
        except UnreadableFile:
            return []


def source_lines(place: Location, tone: Tone, terminal: Terminal, sources: Sources) -> list[str]:
    paint = terminal.paint
    gutter = " " * len(str(place.line))
    lines = [f"{gutter}{paint('-->', 'frame')} {one_line(str(place))}"]
    source = sources.line(place)
    if source and source.strip():
        shown, offset, length = _marked(source, place.column, terminal.width - len(gutter) - 3)
        lines.append(f"{paint(f'{place.line} |', 'frame')} {shown}".rstrip())
        lines.append(f"{gutter} {paint('|', 'frame')} {' ' * offset}{paint('^' * length, tone)}")
    return lines


def _marked(line: str, column: int, width: int) -> tuple[str, int, int]:
    """The part of `line` around `column` that fits `width`, and the marker's offset and length."""
    start = min(max(column - 1, 0), len(line))
    before = _shown(line[max(start - width, 0) : start])
    after = line[start : start + width]
    token = _TOKEN.match(after)
    after = _shown(after)
    if start > width or columns(before + after) > width:
        room = max(width // 3, width - columns(after))
        if start > width or columns(before) > room:
            before = _CUT + _fit(before[::-1], room - len(_CUT))[::-1]
    room = width - columns(before)
    if columns(after) > room or start + width < len(line):
        room -= len(_CUT)
        after = _fit(after, room) + _CUT
    length = min(columns(_shown(token[0])), room) if token else 1
    return before + after, columns(before), max(length, 1)


def _shown(text: str) -> str:
    return one_line(text.replace("\t", "    "))


def _fit(text: str, room: int) -> str:
    text = text[: max(room, 0)]
    while text and columns(text) > room:
        text = text[:-1]
    return text
