"""The one place that says PASS.

A release passes only if all three hold:

1. At least one cell is GREEN. If any owed cell runs a model, one of those is GREEN, because a program whose
   `--help` works, or which rightly refuses to start, has not been shown to run anything.
2. Every owed cell has a fresh receipt that is GREEN, or that is RED and covered by a known failure. One
   that is marked as flaky may also cover a FLAKY cell.
3. There is no error finding.

Shapes and every other rule reach this function as findings, so they can add reasons to refuse and can never
take one away. It imports nothing of ours, reads no file and keeps no state.
"""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple, Protocol


class Cell(Protocol):
    """An owed cell. Without a fresh receipt its verdict is MISSING or STALE, never GREEN or RED."""

    @property
    def id(self) -> str: ...
    @property
    def state(self) -> str: ...
    @property
    def verdict(self) -> str: ...


class Finding(Protocol):
    @property
    def severity(self) -> str: ...
    @property
    def cell(self) -> str | None: ...


class Release(Protocol):
    @property
    def cells(self) -> Sequence[Cell]: ...
    @property
    def model_cells(self) -> Sequence[Cell]:
        """Those of `cells` that run a model."""

    @property
    def covered(self) -> Container[str]:
        """The ids of the cells that a known failure covers."""

    @property
    def covered_as_flaky(self) -> Container[str]: ...
    @property
    def findings(self) -> Sequence[Finding]: ...


class Refusal(NamedTuple):
    """A part of the rule that does not hold, in the terms of a finding."""

    rule: str
    message: str
    cell: str | None = None


def decide(release: Release) -> bool:
    """Whether the release passes."""
    return (
        _one_is_green(release)
        and all(_is_green(cell) or _is_known_failure(cell, release) for cell in release.cells)
        and all(finding.severity == "warning" for finding in release.findings)
    )


def unexplained(release: Release) -> Iterator[Refusal]:
    """The reasons to refuse that no finding gives yet, so that a refusal always says why."""
    errors = [finding for finding in release.findings if finding.severity != "warning"]
    explained = {finding.cell for finding in errors}
    refused = [cell for cell in release.cells if not (_is_green(cell) or _is_known_failure(cell, release))]
    for cell in refused:
        if cell.id not in explained:
            rule = "cell-missing" if cell.state == "missing" else "cell-failed"
            yield Refusal(rule, f"{cell.id}: is {cell.verdict}", cell.id)
    # While anything else is wrong, fixing that may well turn a cell GREEN.
    if not (errors or refused or _one_is_green(release)):
        which = "no cell that runs a model" if release.model_cells else "no cell"
        yield Refusal("nothing-passed", f"{which} is GREEN")


def _is_green(cell: Cell) -> bool:
    return cell.state == "passed" and cell.verdict == "GREEN"


def _is_known_failure(cell: Cell, release: Release) -> bool:
    covered = {"RED": release.covered, "FLAKY": release.covered_as_flaky}.get(cell.verdict, ())
    return cell.state == "failed" and cell.id in covered


def _one_is_green(release: Release) -> bool:
    return any(map(_is_green, release.model_cells or release.cells))
