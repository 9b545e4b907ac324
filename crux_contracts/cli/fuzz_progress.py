"""The progress of `fuzz`: one line that is rewritten on a terminal, and a line now and then in a log."""

import os
import shutil
import sys
from contextlib import suppress
from typing import Self

from crux_contracts.cli.common import show_progress
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.report.wording import counted

_ON_A_TERMINAL_S, _IN_A_LOG_S = 0.2, 15


class FuzzProgress:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._shown_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._rewrite("")

    def say(self, line: str) -> None:
        self._rewrite("")
        show_progress(line)

    def watch(self, tally: Tally, found: Found | None) -> None:
        clock = f"[{tally.seconds:.0f}/{self._seconds:g} s]"
        if found:
            word = "found" if found.is_confirmed else "not confirmed"
            self.say(f"{clock} {word}: {found.result.title}: {found.result.why}")
        if tally.seconds - self._shown_at >= (_ON_A_TERMINAL_S if self._is_terminal else _IN_A_LOG_S):
            self._shown_at = tally.seconds
            line = f"{clock} {counted(tally.tried.total(), 'case')}, {counted(len(tally.found), 'finding')}"
            (self._rewrite if self._is_terminal else show_progress)(line)

    def _rewrite(self, line: str) -> None:
        if self._is_terminal:
            with suppress(OSError):
                sys.stderr.write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}")
                sys.stderr.flush()
