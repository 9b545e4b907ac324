"""Patterns that users write: regular expressions under a time limit, and globs. Neither can hang a run."""

import math
import re
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar
from unicodedata import normalize

from crux_contracts.errors import CannotJudge
from crux_contracts.limits import MAX_PATTERN_REPEATS, MAX_PATTERN_SECONDS

if TYPE_CHECKING:
    import regex

T = TypeVar("T")

_ORDINARY_SECONDS = 0.001
_COUNTED_REPEAT = re.compile(r"([)}]?)\s*\{\s*([0-9]{1,18})")
_BRACKETS = re.compile(r"\[!?+\]?+[^]/]*+\]|[\\[]")


class BadPattern(ValueError):
    """The text is not a regular expression that we will run."""


class PatternTimeout(CannotJudge):
    """A regular expression used up its time."""


class UserPattern:
    """A regular expression in Python's syntax. Raises `BadPattern`; its methods raise `PatternTimeout`.

    The limit covers all its uses together, beyond a millisecond each, so make one and keep it.
    """

    def __init__(self, source: str) -> None:
        import regex

        self.source = source
        self._seconds_left = MAX_PATTERN_SECONDS
        if _repeats(source) > MAX_PATTERN_REPEATS:
            raise BadPattern(f"the pattern repeats more than the limit of {MAX_PATTERN_REPEATS} times")
        try:
            self._compiled = regex.compile(source)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise BadPattern(f"not a regular expression: {error}") from error

    def search(self, text: str) -> "regex.Match[str] | None":
        return self._timed(lambda seconds: self._compiled.search(text, timeout=seconds))

    def fullmatch(self, text: str) -> "regex.Match[str] | None":
        return self._timed(lambda seconds: self._compiled.fullmatch(text, timeout=seconds))

    def matches(self, text: str) -> "list[regex.Match[str]]":
        """Every match, in order."""
        return self._timed(lambda seconds: list(self._compiled.finditer(text, timeout=seconds)))

    def _timed(self, run: Callable[[float], T]) -> T:
        started = time.process_time()
        try:
            return run(max(self._seconds_left, _ORDINARY_SECONDS))
        except (TimeoutError, MemoryError) as error:
            raise _timeout(f"the pattern `{self.source}`") from error
        finally:
            self._seconds_left -= max(0.0, time.process_time() - started - _ORDINARY_SECONDS)


@contextmanager
def pattern_time_limit(extra_seconds: float) -> Iterator[None]:
    """For a library that runs a user's patterns with `re`, which has no timeout but does heed signals.

    The block gets the limit plus `extra_seconds` of CPU time. Only the main thread can be held to it.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def expire(_signal: int, _frame: object) -> None:
        raise _Expired

    previous = signal.signal(signal.SIGVTALRM, expire)
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, MAX_PATTERN_SECONDS + extra_seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except _Expired:
        raise _timeout("a pattern") from None
    finally:
        signal.signal(signal.SIGVTALRM, previous)


class _Expired(BaseException):
    """Not an `Exception`, so that no library on the way out swallows it."""


def _timeout(what: str) -> PatternTimeout:
    return PatternTimeout(
        f"{what} ran past the pattern time limit of {MAX_PATTERN_SECONDS:g} s",
        "Simplify it. The usual cause is a repeat inside a repeat, as in `(a|aa)+`.",
    )


def _repeats(source: str) -> int:
    """An upper bound on the copies that compiling unrolls, which no timeout covers."""
    counts = [(bool(group), max(1, int(count))) for group, count in _COUNTED_REPEAT.findall(source)]
    nested = math.prod(count for of_group, count in counts if of_group)
    return nested * max(1, sum(count for of_group, count in counts if not of_group))


def glob_matches(pattern: str, path: str) -> bool:
    """Whether the whole `/`-separated path matches, case included, however its accents are composed.

    `*`, `?` and `[...]` stay within one name, and match a leading dot too. `**` as a whole name is any
    number of folders, or at the end all that is below; a final `/` means the same.
    """
    return _glob(pattern)(normalize("NFC", path))


def matching(patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """The paths that match any of the globs, in the order given."""
    patterns = tuple(patterns)
    return [path for path in paths if any(glob_matches(pattern, path) for pattern in patterns)]


@cache
def _glob(pattern: str) -> Callable[[str], bool]:
    """wcmatch writes expressions that never backtrack far. A plain name does not pay for importing it."""
    pattern = normalize("NFC", pattern + "**" if pattern.endswith("/") else pattern).removeprefix("./")
    if set(pattern).isdisjoint("*?[") or "//" in pattern:  # no path has an empty name, so `//` matches none
        return pattern.__eq__
    from wcmatch import glob

    # Our globs have no escapes, no `[^a]` and no `[[:alpha:]]`: those are all plain characters.
    plain = _BRACKETS.sub(lambda found: _escaped(found[0]), pattern)
    return glob.compile(plain, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE | glob.FORCEUNIX).match


def _escaped(part: str) -> str:
    return "[" + re.sub(r"[][^\\]", r"\\\g<0>", part[1:-1]) + "]" if len(part) > 1 else f"\\{part}"
