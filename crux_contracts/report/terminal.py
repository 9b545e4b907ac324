"""Colour and line width. Colour only ever repeats what the words say."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import Literal

from crux_contracts.findings import CellState, Verdict
from crux_contracts.report.printable import one_line
from crux_contracts.report.wording import is_command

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


def columns(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
    )


class Terminal:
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
