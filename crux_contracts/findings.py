"""What every check produces: findings, the state of each owed cell, and the report that holds both."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from crux_contracts.errors import CannotJudge

Severity = Literal["error", "warning"]
CellState = Literal["passed", "failed", "missing"]
Verdict = Literal["pass", "fail", "declined"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "declined": 2}


class Location(NamedTuple):
    """A place in a file. The path is relative to the project; line and column count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong.

    Without a `hint`, reports give the rule's remedy. Text output folds findings that share a rule and
    a `cause` into one group, so a cause names no cell, file or number.
    """

    rule: str
    message: str
    location: Location | None = None
    severity: Severity = "error"
    cell: str | None = None
    hint: str | None = None
    cause: str | None = None


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


class CellResult(NamedTuple):
    """How one owed cell stands. `verdict` is the judge's word, or MISSING, STALE, FLAKY or UNMEASURED."""

    id: str
    state: CellState
    verdict: str
    host: str
    verb: str
    model: str | None = None


@dataclass(frozen=True)
class Report:
    """The result of a command.

    `declined` says why no verdict can be given. `details` are further keys of the JSON report, and
    `notes` are the lines that say the same to a person.
    """

    findings: Sequence[Finding] = ()
    cells: Sequence[CellResult] = ()
    declined: str | None = None
    details: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @classmethod
    def declining(cls, error: CannotJudge) -> Self:
        return cls(declined=error.message, notes=[error.hint] if error.hint else [])

    @property
    def verdict(self) -> Verdict:
        if self.declined is not None:
            return "declined"
        return "fail" if has_errors(self.findings) else "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def counts(self) -> dict[str, int]:
        severities = Counter(finding.severity for finding in self.findings)
        states = Counter(cell.state for cell in self.cells)
        return {
            "errors": severities["error"],
            "warnings": severities["warning"],
            "cells_owed": len(self.cells),
            "cells_passed": states["passed"],
            "cells_failed": states["failed"],
            "cells_missing": states["missing"],
        }
