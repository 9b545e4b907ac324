"""The one place that says PASS.

A release passes only if all three hold:

1. At least one cell is GREEN. If any owed cell has a model, one of those is GREEN, because a program whose
   `--help` works has not been shown to run anything.
2. Every owed cell has a fresh receipt that is GREEN, or that is RED and covered by a known failure.
3. There is no error finding.

Shapes and every other rule reach this function as findings, so they can add reasons to refuse and can never
take one away. It imports nothing of ours, reads no file and keeps no state.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol


class Cell(Protocol):
    """An owed cell. Without a fresh receipt its verdict is MISSING or STALE, never GREEN or RED."""

    @property
    def id(self) -> str: ...
    @property
    def state(self) -> str: ...
    @property
    def verdict(self) -> str: ...
    @property
    def model(self) -> str | None: ...


class Finding(Protocol):
    @property
    def severity(self) -> str: ...
    @property
    def cell(self) -> str | None: ...


class Refusal(NamedTuple):
    """A part of the rule that does not hold, in the terms of a finding."""

    rule: str
    message: str
    cell: str | None = None


def decide(cells: Sequence[Cell], findings: Sequence[Finding], known_failures: Container[str]) -> bool:
    """Whether the release passes. `known_failures` holds the ids of the cells that an entry covers."""
    return (
        _one_is_green(cells)
        and all(_is_green(cell) or _is_known_failure(cell, known_failures) for cell in cells)
        and all(finding.severity == "warning" for finding in findings)
    )


def unexplained(
    cells: Sequence[Cell], findings: Sequence[Finding], known_failures: Container[str]
) -> Iterator[Refusal]:
    """The reasons to refuse that no finding gives yet, so that a refusal always says why."""
    errors = [finding for finding in findings if finding.severity != "warning"]
    explained = {finding.cell for finding in errors}
    refused = [cell for cell in cells if not (_is_green(cell) or _is_known_failure(cell, known_failures))]
    for cell in refused:
        if cell.id not in explained:
            rule = "cell-missing" if cell.state == "missing" else "cell-failed"
            yield Refusal(rule, f"{cell.id}: is {cell.verdict}", cell.id)
    # While anything else is wrong, mending that may well turn a cell GREEN.
    if not (errors or refused or _one_is_green(cells)):
        which = "no cell that runs a model" if _with_model(cells) else "no cell"
        yield Refusal("nothing-passed", f"{which} is GREEN")


def _is_green(cell: Cell) -> bool:
    return cell.state == "passed" and cell.verdict == "GREEN"


def _is_known_failure(cell: Cell, known_failures: Container[str]) -> bool:
    return cell.state == "failed" and cell.verdict == "RED" and cell.id in known_failures


def _one_is_green(cells: Sequence[Cell]) -> bool:
    return any(map(_is_green, _with_model(cells) or cells))


def _with_model(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.model is not None]
