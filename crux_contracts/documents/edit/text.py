"""A file's text exactly as it was saved, and changes to parts of it."""

import json
import re
from typing import NamedTuple

from crux_contracts.documents.decode import BOM

LINE_END = re.compile(r"\r{0,2}\n|\r")


class SavedText(NamedTuple):
    """`text` keeps its line ends. `newline` is the first of them, and is the one to give new lines."""

    text: str
    encoding: str
    bom: str
    newline: str

    def encode(self, text: str) -> bytes:
        """Other text, saved the way this one was."""
        return (self.bom + text).encode(self.encoding, "surrogateescape")


def saved_text(content: bytes) -> SavedText:
    """Never fails, and loses nothing: a byte that is not text comes back as it was from `encode`."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if content.startswith(b"\xff\xfe") else "-be"
    try:
        whole = content.decode(encoding)
    except UnicodeError:
        encoding, whole = "utf-8", content.decode(errors="surrogateescape")
    text = whole.lstrip(BOM)
    first = LINE_END.search(text)
    return SavedText(text, encoding, whole[: len(whole) - len(text)], first[0] if first else "\n")


class Splices:
    """Replacements of ranges that do not overlap. Insertions at one place keep the order they came in."""

    def __init__(self, text: str, newline: str) -> None:
        """The last line is ended for the time being, so that every line can be treated alike."""
        self._added = "" if text.endswith(("\n", "\r")) else newline
        self._splices: list[tuple[int, int, str]] = []
        self.text = text + self._added
        self.newline = newline

    def replace(self, start: int, end: int, text: str = "") -> None:
        self._splices.append((start, end, text))

    def insert_lines(self, at: int, lines: list[str], indent: int) -> None:
        self.replace(at, at, self.joined(lines, indent))

    def joined(self, lines: list[str], indent: int) -> str:
        return "".join(" " * indent + line + self.newline for line in lines)

    def line_start(self, index: int) -> int:
        start = self.text.rfind("\n", 0, index) + 1
        return self.text.rfind("\r", start, index) + 1 or start

    def next_line(self, index: int) -> int:
        end = LINE_END.search(self.text, index)
        return end.end() if end else len(self.text)

    def previous_line(self, line_start: int) -> int:
        end = line_start - 1
        while end > 0 and self.text[end - 1] == "\r" and self.text[line_start - 1] == "\n":
            end -= 1
        return self.line_start(max(end, 0))

    def column(self, index: int) -> int:
        return index - self.line_start(index)

    def result(self) -> str:
        parts, done = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self.text[done:start], text]
            done = max(done, end)
        return ("".join(parts) + self.text[done:]).removesuffix(self._added)
