"""What every check produces: findings, the state of each owed cell, and the report that holds both."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

from crux_contracts.errors import CannotJudge
from crux_contracts.gate.decide import decide, unexplained

Severity = Literal["error", "warning"]
CellState = Literal["passed", "failed", "missing"]
Verdict = Literal["pass", "fail", "declined"]
ModelKind = Literal["real", "tiny", "echo", "random"]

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
    a `cause` into one group, so a cause names no cell, file or number. `shown` are labelled texts, such as
    a prompt and its reply, that text output gives in place of the line at `location`.
    """

    rule: str
    message: str
    location: Location | None = None
    severity: Severity = "error"
    cell: str | None = None
    hint: str | None = None
    cause: str | None = None
    shown: tuple[tuple[str, str], ...] = ()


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
    model_kind: ModelKind = "real"


class KnownFailure(NamedTuple):
    """An entry of `known_failures`, with the ids of the `cells` that it covers today."""

    patterns: Sequence[str]
    shows: str
    issue: str | None
    until: str | None
    cells: Sequence[str]
    flaky: bool = False

    @property
    def terms(self) -> dict[str, str]:
        terms = {"shows": self.shows, "issue": self.issue, "until": self.until}
        return {key: text for key, text in terms.items() if text}

    def __str__(self) -> str:
        count = "1 cell" if len(self.cells) == 1 else f"{len(self.cells)} cells"
        shows = f"{'sometimes ' * self.flaky}shows `{self.shows}`"
        terms = ", ".join(filter(None, (self.until and f"until {self.until}", self.issue)))
        return f"{', '.join(self.patterns)} ({count}) {shows}{terms and f'; {terms}'}"


@dataclass(frozen=True)
class Report:
    """The result of a command.

    `declined` says why no verdict can be given. `details` are further keys of the JSON report, and
    `notes` are the lines that say the same to a person. A command that only lists cells, such as `plan`,
    turns off `cells_must_pass`. `refusal_cells` are the ids of those that pass by refusing to run.
    """

    findings: Sequence[Finding] = ()
    cells: Sequence[CellResult] = ()
    declined: str | None = None
    details: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
    known_failures: Sequence[KnownFailure] = ()
    cells_must_pass: bool = True
    refusal_cells: Collection[str] = ()

    @classmethod
    def declining(cls, error: CannotJudge) -> Self:
        return cls(declined=error.message, notes=[error.hint] if error.hint else [])

    def decided(self) -> Self:
        """The report of a gate: with an error for each reason to refuse that no finding gives yet."""
        refusals = unexplained(self) if self.declined is None else ()
        added = [Finding(rule, message, cell=cell) for rule, message, cell in refusals]
        return replace(self, findings=[*self.findings, *added], cells_must_pass=True)

    @cached_property
    def model_cells(self) -> Sequence[CellResult]:
        return [cell for cell in self.cells if cell.model is not None and cell.id not in self.refusal_cells]

    @cached_property
    def covered(self) -> Mapping[str, KnownFailure]:
        """By cell id, the first known failure that covers the cell."""
        return {cell: known for known in reversed(self.known_failures) for cell in known.cells}

    @cached_property
    def covered_as_flaky(self) -> Collection[str]:
        return {cell for known in self.known_failures if known.flaky for cell in known.cells}

    @property
    def verdict(self) -> Verdict:
        if self.declined is not None:
            return "declined"
        if self.cells and self.cells_must_pass:
            return "pass" if decide(self) else "fail"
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
            "cells_known_failures": sum(
                one.state == "failed" and one.id in self.covered for one in self.cells
            ),
        }
