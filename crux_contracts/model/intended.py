"""An entry of `intended_changes`, in a contract or in the file of `check --known`."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated

from pydantic import Field, field_validator

from crux_contracts.model.base import Closed, Filled, Limit, or_null
from crux_contracts.model.cell_patterns import MOST_NAMES, count_of, expanded, only_id

OneOrMore = Filled | Annotated[list[Filled], Field(min_length=1)]


class AcceptedChange(Closed):
    """`what` differs from the baseline in these `cells`, in the words that `accept` writes.

    `cells` are ids, in which `{a,b}` stands for each of `a` and `b`. There are no wildcards, since an entry
    covers only what was seen. A difference with a size, such as a ratio of times, is covered `up_to` that.
    `baseline_had` tells apart builds of one name, by their prompt tokens or a digest of their files.
    """

    what: OneOrMore
    up_to: Limit | None = None
    baseline_had: Filled | None = None
    cells: OneOrMore

    @field_validator("cells")
    @classmethod
    def _can_be_listed(cls, cells: str | list[str]) -> str | list[str]:
        if sum(map(count_of, _listed(cells))) > MOST_NAMES:
            raise ValueError(f"its braces stand for more than {MOST_NAMES} ids")
        if wild := [one for one in _listed(cells) if only_id(one) is None]:
            raise ValueError(f"`{wild[0]}` has a wildcard; name each cell in which the change was seen")
        return cells

    @cached_property
    def names(self) -> list[str]:
        return _listed(self.what)

    @cached_property
    def ids(self) -> frozenset[str]:
        each = (one for pattern in _listed(self.cells) for one in expanded(pattern))
        return frozenset(filter(None, map(only_id, each)))

    def is_for(self, had: str | None) -> bool:
        return had is None or self.baseline_had is None or had in re.findall(r"\w+", self.baseline_had)

    def __str__(self) -> str:
        more = f" and {len(self.names) - 1} more" if len(self.names) > 1 else ""
        return f"{self.names[0]}{more}" + (f" up to {self.up_to:g}" if self.up_to else "")


class IntendedChange(Closed):
    """Differences from one `baseline` that are meant, and the `reason`. `accept` writes the entry.

    `baseline` is the commit or the version that the build states, or else its name and a digest of its files.
    Against any other build, the entry excuses nothing.
    """

    reason: Filled
    baseline: Filled
    changes: Annotated[list[AcceptedChange], Field(min_length=1)]

    @property
    def one_line_reason(self) -> str:
        return " ".join(self.reason.split())


IntendedChanges = Annotated[list[IntendedChange], or_null(list[IntendedChange])]


def for_cell(entries: Iterable[IntendedChange], cell: str) -> list[IntendedChange]:
    """Each with only the changes that name the cell."""
    narrowed = (entry.but(changes=[one for one in entry.changes if cell in one.ids]) for entry in entries)
    return [entry for entry in narrowed if entry.changes]


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
