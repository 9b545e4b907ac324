"""An entry of `known_failures` in the readiness contract."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field, field_validator

from crux_contracts.model.base import Closed, Filled
from crux_contracts.model.versions import version_key


class KnownFailureEntry(Closed):
    """RED cells that may be released while their failure holds the text `shows`, before version `until`.

    `cells` are globs on cell ids, in which `*` also matches `/`. `issue` is a URL, or a file of the project.
    """

    cells: Filled | Annotated[list[Filled], Field(min_length=1)]
    shows: Filled
    issue: Filled
    until: Filled

    @field_validator("until")
    @classmethod
    def _is_a_version(cls, until: str) -> str:
        if version_key(until) is None or len(until.split()) > 1:
            raise ValueError(f"`{until}` is not a version, such as 1.2.0")
        return until

    @property
    def patterns(self) -> list[str]:
        return [self.cells] if isinstance(self.cells, str) else self.cells

    def names(self, cell: str) -> bool:
        return any(cell_matches(pattern, cell) for pattern in self.patterns)

    def is_in(self, text: str) -> bool:
        """Whether `text` holds `shows`. Spacing is ignored, since terminals and YAML both fold lines."""
        return " ".join(self.shows.split()) in " ".join(text.split())


def cell_matches(pattern: str, cell: str) -> bool:
    """An id matches itself even if it holds `[`."""
    return cell == pattern or fnmatchcase(cell, pattern)
