"""Owed cells counted on a grid: hosts, or their models, by verbs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.findings import CellResult, CellState

NO_MODEL = "(no model)"
_MOST_ROWS = 6


class Tally(NamedTuple):
    passed: int
    failed: int
    missing: int

    @property
    def state(self) -> CellState:
        return "failed" if self.failed else "missing" if self.missing else "passed"

    def __str__(self) -> str:
        if not any(self):
            return "-"
        return f"{self.passed}/{sum(self)}" + (f" {self.failed} failed" if self.failed else "")


class Matrix(NamedTuple):
    verbs: list[str]
    rows: dict[str, list[Tally]]


def matrix(cells: Sequence[CellResult], most_verbs: int) -> Matrix:
    """A row for each model of each host while they are few, else for each host.

    Past `most_verbs`, the verbs that fare worst keep their columns and the rest share the last.
    """
    seen = Counter((cell.host, cell.model, cell.verb, cell.state) for cell in cells)
    by_model = len({(host, model) for host, model, _, _ in seen}) <= _MOST_ROWS
    has_models = {host for host, model, _, _ in seen if model}
    column_of = _columns(seen, most_verbs)
    verbs = list(dict.fromkeys(column_of.values()))
    counts: dict[str, Counter[tuple[str, CellState]]] = {}
    for (host, model, verb, state), number in seen.items():
        row = f"{host} {model or NO_MODEL}" if by_model and host in has_models else host
        counts.setdefault(row, Counter())[column_of[verb], state] += number
    rows = {
        row: [Tally(found[verb, "passed"], found[verb, "failed"], found[verb, "missing"]) for verb in verbs]
        for row, found in sorted(counts.items())
    }
    return Matrix(verbs, rows)


def _columns(seen: Counter[tuple[str, str | None, str, CellState]], most: int) -> dict[str, str]:
    counts: dict[str, Counter[CellState]] = {}
    for (_, _, verb, state), number in seen.items():
        counts.setdefault(verb, Counter())[state] += number
    if len(counts) <= most:
        return {verb: verb for verb in counts}
    ranked = sorted(
        counts, key=lambda verb: (-counts[verb]["failed"], -counts[verb]["missing"], -counts[verb].total())
    )
    kept, rest = ranked[: most - 1], ranked[most - 1 :]
    shared = f"{len(rest)} other verbs" if kept else f"{len(rest)} verbs"
    return {verb: verb for verb in kept} | dict.fromkeys(rest, shared)
