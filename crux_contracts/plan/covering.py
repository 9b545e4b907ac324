"""Pairwise covering arrays, built one factor at a time.

The rows decide the cell ids, and receipts are keyed by those, so every tie is broken as aprender
breaks it. No library does that, and those tried miss pairs once some are forbidden.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product
from typing import TypeVar

from crux_contracts.errors import CannotJudge

Row = tuple[int, ...]
Conflicts = frozenset[tuple[int, int]]
"""Pairs of factors, the lower first, that may not both be above level 0."""

_Draft = list[int | None]

T = TypeVar("T")


@cache
def covering_array(levels: tuple[int, ...], conflicts: Conflicts = frozenset()) -> tuple[Row, ...]:
    """Rows of level indices in which every allowed pair of levels appears, and no forbidden one."""
    drafts: list[_Draft] = [
        list(row) for row in product(*map(range, levels[:2])) if _is_allowed(row, conflicts)
    ]
    for factor in range(2, len(levels)):
        _add_factor(drafts, levels, conflicts, factor)
    rows = tuple(tuple(level or 0 for level in draft) for draft in drafts)
    require_coverage(rows, levels, conflicts)
    return rows


def combined(factors: Sequence[Sequence[T | None]], conflicts: Conflicts) -> list[list[T]]:
    """What each row of the array turns on, where that is more than one factor. None is a factor left off."""
    rows = covering_array(tuple(map(len, factors)), conflicts) if factors else ()
    picked = ([one for its, at in zip(factors, row, strict=True) if (one := its[at])] for row in rows)
    return [row for row in picked if len(row) > 1]


def require_coverage(rows: Sequence[Row], levels: Sequence[int], conflicts: Conflicts) -> None:
    """Raises `CannotJudge` unless the pairs in `rows` are exactly the allowed ones."""
    columns = [[row[factor] for row in rows] for factor in range(len(levels))]
    for first, second in combinations(range(len(levels)), 2):
        clash = (first, second) in conflicts
        pairs = product(range(levels[first]), range(levels[second]))
        allowed = {(one, other) for one, other in pairs if not (clash and one and other)}
        if wrong := allowed.symmetric_difference(zip(columns[first], columns[second], strict=True)):
            fault = "misses the allowed" if min(wrong) in allowed else "holds the forbidden"
            raise CannotJudge(
                f"the covering array {fault} levels {min(wrong)} of factors {first} and {second}"
            )


def _is_allowed(row: Sequence[int], conflicts: Conflicts) -> bool:
    return not ((0, 1) in conflicts and all(row))


def _add_factor(drafts: list[_Draft], levels: Sequence[int], conflicts: Conflicts, new: int) -> None:
    rivals = [{sum(pair) - factor for pair in conflicts if factor in pair} for factor in range(new + 1)]

    def permits(draft: _Draft, factor: int, level: int) -> bool:
        return not level or not any(draft[rival] for rival in rivals[factor] if rival < len(draft))

    # For each level of the new factor, the (earlier factor, its level) that it has yet to meet.
    unmet = [
        {
            (factor, other)
            for factor in range(new)
            for other in range(levels[factor])
            if not (level and other and factor in rivals[new])
        }
        for level in range(levels[new])
    ]
    by_level: list[list[_Draft]] = [[] for _ in unmet]
    for draft in drafts:
        held = {(factor, other) for factor, other in enumerate(draft) if other is not None}
        gains = [
            len(held & waiting) if permits(draft, new, level) else -1 for level, waiting in enumerate(unmet)
        ]
        best = gains.index(max(gains))
        draft.append(best)
        unmet[best] -= held
        by_level[best].append(draft)

    for factor, other, level in sorted((*pair, level) for level, pairs in enumerate(unmet) for pair in pairs):
        open_rows = (row for row in by_level[level] if row[factor] is None and permits(row, factor, other))
        row = next(open_rows, None)
        if row is None:
            row = [*[None] * new, level]
            drafts.append(row)
            by_level[level].append(row)
        row[factor] = other
