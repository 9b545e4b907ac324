"""Colour and line width. Colour only ever repeats what the words say."""

import textwrap
import unicodedata
from typing import Literal

from crux_contracts.report.printable import one_line
from crux_contracts.report.view import View
from crux_contracts.report.wording import is_command

Tone = Literal["error", "warning", "good", "frame", "strong"]

_SGR: dict[Tone, str] = {"error": "1;31", "warning": "1;33", "good": "1;32", "frame": "36", "strong": "1"}
_NARROWEST = 30


def columns(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
    )


class Terminal:
    def __init__(self, view: View) -> None:
        self.color = view.color
        self.width = max(view.width, _NARROWEST)

    def paint(self, text: str, tone: Tone) -> str:
        return f"\x1b[{_SGR[tone]}m{text}\x1b[0m" if self.color and text else text

    def wrap(self, text: str, label: str = "", tone: Tone = "frame", hang: int | None = None) -> list[str]:
        """`label`, then `text` broken at spaces only, so that an id or a path can be copied whole."""
        lines = textwrap.wrap(
            one_line(text),
            self.width,
            initial_indent=label,
            subsequent_indent=" " * (len(label) if hang is None else hang),
            break_long_words=False,
            break_on_hyphens=False,
        ) or [label]
        return [self.paint(label, tone) + lines[0][len(label) :], *lines[1:]]

    def advice(self, hint: str, label: str) -> list[str]:
        """A hint, wrapped unless it is a command."""
        if is_command(hint):
            return [self.paint(label, "frame") + one_line(hint)]
        return self.wrap(" ".join(hint.split()), label)
