"""Output that is no answer whatever it holds: nothing, one character, or a loop.

Repetition alone proves nothing, because tables and programs repeat themselves. So prose may repeat very
little, and anything else is a loop only if it is very long or the reply never comes out of it.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from crux_contracts.judge.reply import quoted

_ANCHOR = 8
_MIN_SPAN = 3 * _ANCHOR
_MAX_PERIOD = 400
_PERIODS_TRIED = 4
_PROSE_PUNCTUATION = re.compile(r"[\s.,!?:'\"*\u2019\u3001\u3002\uff01\uff0c\uff1f\d-]+")
_RULE_LINE = re.compile(r"^[ |+:]*[-=_*#\u2500-\u257f][-=_*#\u2500-\u257f |+:]*$", re.MULTILINE)


class _Run(NamedTuple):
    """A stretch of text in which `unit` repeats."""

    unit: str
    start: int
    end: int

    @property
    def repeats(self) -> int:
        return (self.end - self.start + 1) // len(self.unit)  # the last one may lack its separator


def degeneracy(text: str) -> str | None:
    """What makes the text degenerate, or None if nothing does."""
    text = text.strip()
    if not text:
        return "empty"
    return one_character(text) or _loop(text)


def one_character(text: str) -> str | None:
    """Set if nine tenths of eight or more characters are the same one, or the text is just `!!!`."""
    packed = "".join(text.split())
    if len(packed) < 8:
        alike = len(packed) >= 3 and len(set(packed)) == 1 and not packed.isalnum()
        return f"one character, {packed[0]!r}, throughout" if alike else None
    # Such a character fills half of any fifth, which nearly every real text fails at once.
    fifth = packed[: len(packed) // 5 + 1]
    if len(set(fifth)) > len(fifth) // 2 + 1:
        return None
    packed = "".join(_RULE_LINE.sub("", text).split()) or packed
    character, count = Counter(packed).most_common(1)[0]
    return f"one character, {character!r}, throughout" if count >= max(8, 0.9 * len(packed)) else None


def _loop(text: str) -> str | None:
    if len(text) < 2 * _MIN_SPAN:
        words = text.split()
        if len(words) >= 4 and len(set(words)) == 1:
            return f"a loop of {quoted(words[0])}, {len(words)} times"
    fences = [found.start() for found in re.finditer("```", text)] if "```" in text else []
    for run in _runs(text):
        before = bisect(fences, run.start)
        if _is_loop(run, text, fenced=before % 2 == 1 and before < len(fences) and fences[-1] >= run.end):
            return f"a loop of {quoted(run.unit)}, {run.repeats} times"
    return None


def _is_loop(run: _Run, text: str, *, fenced: bool) -> bool:
    span = run.end - run.start
    if run.unit.isspace() or span < _MIN_SPAN:
        return False
    if run.repeats >= 64 and span >= 400:
        return True
    if fenced:
        return False
    if _PROSE_PUNCTUATION.sub("", run.unit).isalpha():
        return run.repeats >= 5 or (run.repeats >= 3 and span >= 32)
    if run.end < len(text):
        return run.unit in ("!", "?", "\ufffd")
    if "\n" in run.unit:
        return run.repeats >= 16
    line = text.rpartition("\n")[2]
    return run.repeats >= 6 and not (_RULE_LINE.fullmatch(line) or line[0] == line[-1] == "|")


def _runs(text: str) -> Iterator[_Run]:
    """Every long run, in linear time: some aligned anchor falls in it and comes again one period later."""
    covered = 0
    for at in range(0, len(text) - _ANCHOR, _ANCHOR):
        anchor = text[at : at + _ANCHOR]
        again = text.find(anchor, at + 1, at + _MAX_PERIOD)
        if again < 0 or at + _ANCHOR <= covered:
            continue
        for _ in range(_PERIODS_TRIED):
            run = _run_through(text, at, again - at)
            if run.repeats >= 3:
                covered = run.end
                yield run
                break
            again = text.find(anchor, again + 1, at + _MAX_PERIOD)
            if again < 0:
                break


def _run_through(text: str, at: int, period: int) -> _Run:
    start, end = at, at + period
    while start > 0 and text[start - 1] == text[start - 1 + period]:
        start -= 1
    while end < len(text) and text[end] == text[end - period]:
        end += 1
    return _Run(text[start : start + period], start, end)
