"""Writing for a terminal: colour, line width, and a finding's source line with a marker under its place."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Literal

from crux_contracts.documents.text import decode_anyway
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import CellState, Location, Verdict
from crux_contracts.project import paths
from crux_contracts.project.tree import Tree
from crux_contracts.report.printable import one_line
from crux_contracts.report.wording import is_command
from crux_contracts.system.credentials import line_without_secrets

if TYPE_CHECKING:
    from crux_contracts.project.receipt_file import ReceiptFile

Tone = Literal["error", "warning", "good", "frame", "strong"]

TONES: dict[CellState | Verdict, Tone] = {
    "passed": "good",
    "failed": "error",
    "missing": "warning",
    "pass": "good",
    "fail": "error",
    "declined": "warning",
}
_SGR: dict[Tone, str] = {"error": "1;31", "warning": "1;33", "good": "1;32", "frame": "36", "strong": "1"}
_NARROWEST = 30
_GLUE = "\0"

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|(?:[^\s,:\[\]{}]|:(?=[^\s"]))+""")
_CUT = "..."


def columns(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
    )


class Terminal:
    """Colour only ever repeats what the words say."""

    def __init__(self, color: bool, width: int) -> None:
        self.color = color
        self.width = max(width, _NARROWEST)

    def paint(self, text: str, tone: Tone) -> str:
        return f"\x1b[{_SGR[tone]}m{text}\x1b[0m" if self.color and text else text

    def wrap(
        self,
        text: str,
        label: str = "",
        tone: Tone = "frame",
        *,
        hang: int | None = None,
        whole: Iterable[str | None] = (),
    ) -> list[str]:
        """`label`, then `text` broken only at spaces, and never inside one of `whole`, such as a cell id."""
        text = one_line(text)
        for part in map(one_line, filter(None, whole)):
            text = text.replace(part, part.replace(" ", _GLUE))
        # The label is wrapped as one word, so that a long first word can go to the next line.
        head = label.replace(" ", _GLUE)
        if hang is not None and label.endswith(" "):
            head = f"{head[:-1]} "
        lines = textwrap.wrap(
            head + text,
            self.width,
            subsequent_indent=" " * (len(label) if hang is None else hang),
            break_long_words=False,
            break_on_hyphens=False,
        )
        first, *rest = [line.replace(_GLUE, " ") for line in lines] or [""]
        return [self.paint(first[: len(label)], tone) + first[len(label) :], *rest]

    def advice(self, hint: str, label: str) -> list[str]:
        """A hint, wrapped unless it is a command."""
        if is_command(hint):
            return [self.paint(label, "frame") + one_line(hint)]
        text = " ".join(hint.split())
        return self.wrap(text, label, whole=re.findall("`crux-contracts [^`]*`", text))


class Sources:
    """The lines of a tree's files. Each is read once, but for receipts, which are too large to keep."""

    def __init__(self, tree: Tree | None) -> None:
        self._tree = tree
        self._files: dict[str, list[str] | ReceiptFile] = {}

    def line(self, place: Location) -> str | None:
        if place.file not in self._files:
            self._files[place.file] = self._read(place.file)
        file = self._files[place.file]
        if isinstance(file, list):
            return file[place.line - 1] if 0 < place.line <= len(file) else None
        with file.open() as stream:
            line = next(islice(stream, place.line - 1, None), b"") if place.line > 0 else b""
        return line.decode(errors="replace").rstrip("\r\n")

    def _read(self, file: str) -> "list[str] | ReceiptFile":
        if self._tree is None:
            return []
        try:
            if file.endswith(".jsonl"):
                from crux_contracts.project.receipt_file import ReceiptFile
                from crux_contracts.project.streams import openers

                [(_, opener)] = openers(self._tree, [file])
                if (receipts := ReceiptFile(file, opener, [])).first:
                    return receipts
            return decode_anyway(self._tree.read(file)).split("\n")
        except UnreadableFile:
            return []


def source_lines(place: Location, tone: Tone, terminal: Terminal, sources: Sources) -> list[str]:
    paint = terminal.paint
    gutter = " " * len(str(place.line))
    lines = [f"{gutter}{paint('-->', 'frame')} {one_line(str(place))}"]
    source = sources.line(place)
    if source and place.file in paths.CONFIGS:
        source = line_without_secrets(source)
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
