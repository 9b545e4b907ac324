"""How long the cells still to be measured will take, from the times that the latest receipts record."""

from __future__ import annotations

from array import array
from collections import defaultdict
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from crux_contracts.gate.results import CellResults
    from crux_contracts.plan.planned import PlannedCell

_VERSIONS_READ = 3


class TimeEstimate(NamedTuple):
    """`seconds` covers the cells that have a precedent, and is None if none has."""

    host: str
    cells: int
    cells_without_precedent: int
    seconds: float | None

    def __str__(self) -> str:
        if not self.cells:
            return f"{self.host}: nothing to measure"
        todo = f"{self.host}: {self.cells} to measure"
        if self.seconds is None:
            return f"{todo}; no measured times to estimate from"
        rest = (
            f", and {self.cells_without_precedent} with no measured time"
            if self.cells_without_precedent
            else ""
        )
        return f"{todo}; about {duration(self.seconds)}{rest}"


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{max(seconds, 1):.0f} s"


def estimate_time(results: CellResults) -> list[TimeEstimate]:
    """Medians of like cells. Comparators are reused, so they count only in a cell never measured."""
    owed = {planned.cell.id: planned for planned in results.plan.cells}
    times: dict[tuple[object, ...], array[float]] = defaultdict(lambda: array("d"))
    measured = set()
    is_due = any(record.needs_measuring for record in results.records)
    for attempt in results.project.evidence.every_attempt(versions=_VERSIONS_READ) if is_due else ():
        if planned := owed.get(attempt.cell):
            measured.add(planned.cell.id)
            for engine, observation in attempt.value.observations.items():
                for likeness in _likenesses(planned, engine) if observation.seconds is not None else ():
                    times[likeness].append(observation.seconds or 0.0)
    medians = {likeness: median(values) for likeness, values in times.items()}

    def estimate(planned: PlannedCell) -> float | None:
        criteria = planned.job.criteria
        engines = [criteria.subject, *(() if planned.cell.id in measured else criteria.comparators)]
        each = [
            next((medians[key] for key in _likenesses(planned, name) if key in medians), None)
            for name in engines
        ]
        return None if each[0] is None else sum(filter(None, each))

    estimates = []
    for host in results.plan.hosts:
        todo = [
            one.planned for one in results.records if one.needs_measuring and one.planned.cell.host == host
        ]
        known = [seconds for seconds in map(estimate, todo) if seconds is not None]
        estimates.append(TimeEstimate(host, len(todo), len(todo) - len(known), sum(known) if known else None))
    return estimates


def _likenesses(planned: PlannedCell, engine: str) -> tuple[tuple[object, ...], ...]:
    """What makes two cells take about as long, the closest likeness first."""
    cell, request = planned.cell, planned.job.request
    loose = (cell.host, engine, request.action, request.model is None, cell.rung)
    return (*loose, cell.verb, request.model, request.thinking), loose
