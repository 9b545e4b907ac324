"""Patterns on cell ids: globs, in which `{a,b}` also stands for each of its names."""

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import translate
from functools import lru_cache
from itertools import product
from math import prod

MOST_NAMES = 100_000

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_GLOB = re.compile(r"[*?[]")
_ESCAPED = re.compile(r"\[([*?[])\]")
_WIDTH = 100
_MODEL = 2

_Row = tuple[tuple[str, ...], ...]
"""For each part of an id, the names that it may have."""


def _choices(pattern: str) -> list[list[str]]:
    parts = enumerate(_BRACES.split(pattern))
    return [[name.strip() for name in part.split(",")] if at % 2 else [part] for at, part in parts]


def count_of(pattern: str) -> int:
    return prod(map(len, _choices(pattern)))


def expanded(pattern: str) -> list[str]:
    """Its globs, with no braces."""
    return ["".join(parts) for parts in product(*_choices(pattern))]


def only_id(pattern: str) -> str | None:
    """The one id that a glob names, if it has no wildcard."""
    return None if _GLOB.search(_ESCAPED.sub("", pattern)) else _ESCAPED.sub(r"\1", pattern)


def has_wildcard(pattern: str) -> bool:
    return bool(_GLOB.search(pattern))


class Matcher:
    """An id matches itself, whatever it holds."""

    def __init__(self, *patterns: str) -> None:
        self._globs = {*patterns, *(one for pattern in patterns for one in expanded(pattern))}
        self._wild = [re.compile(translate(one)) for one in self._globs if has_wildcard(one)]

    def __call__(self, cell: str) -> bool:
        return cell in self._globs or any(one.match(cell) for one in self._wild)

    def among(self, cells: Collection[str]) -> list[str]:
        """Those that match, in any order. Without a wildcard, it only looks them up."""
        return [*filter(self, cells)] if self._wild else [one for one in self._globs if one in cells]


matcher = lru_cache(maxsize=1024)(Matcher)


def patterns_for(cells: Iterable[str]) -> list[str]:
    """Few patterns that name exactly these ids. A wildcard would also excuse cells that nobody has seen."""
    escaped = {glob.escape(one) for one in cells}
    odd = {one for one in escaped if re.search(r"[{},]|\s/|/\s|\s$", one)}
    rows = [tuple((part,) for part in one.split("/")) for one in escaped - odd]
    # Which order is shortest depends on whether the cells share their models or their cases.
    parts = range(max(map(len, rows), default=0))
    orders = (parts[::-1], [*parts[_MODEL:], *parts[:_MODEL]])
    folded = min((_folded(rows, order) for order in orders), key=_length)
    return sorted([*odd, *(line for row in folded for line in _lines(row))])


def _folded(rows: Sequence[_Row], order: Sequence[int]) -> Sequence[_Row]:
    """Rows that differ in one part become one."""
    for at in order:
        names: dict[tuple[_Row, _Row], list[str]] = {}
        for row in (row for row in rows if at < len(row)):
            names.setdefault((row[:at], row[at + 1 :]), []).extend(row[at])
        merged = [(*before, tuple(sorted(own)), *after) for (before, after), own in names.items()]
        rows = [*merged, *(row for row in rows if at >= len(row))]
    return rows


def _length(rows: Sequence[_Row]) -> int:
    return sum(len(line) for row in rows for line in _lines(row))


def _lines(row: _Row) -> Iterator[str]:
    """Its longest list is spread over lines."""
    at = max(range(len(row)), key=lambda index: len("".join(row[index])))
    lists: list[list[str]] = [[]]
    for name in row[at]:
        if lists[-1] and len(",".join([*lists[-1], name])) > _WIDTH:
            lists.append([])
        lists[-1].append(name)
    for names in lists:
        parts = (*row[:at], names, *row[at + 1 :])
        yield "/".join(one[0] if len(one) == 1 else f"{{{','.join(one)}}}" for one in parts)
