"""The figures of speed, memory and accuracy: today's, and those of the releases whose receipts are kept."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from crux_contracts.gate.results import CellResults
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.receipt import Receipt
from crux_contracts.outcome import Figure, Point
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.project.evidence import Evidence, about


class Release(NamedTuple):
    version: str
    value: float
    baseline: float | None


class CellFigure(NamedTuple):
    """`notes` list the rows of a dataset that failed or changed. `releases` end with today's."""

    cell: str
    verdict: str
    figure: Figure
    notes: Sequence[str] = ()
    releases: Sequence[Release] = ()

    @property
    def place(self) -> str:
        _, host, rest = self.cell.split("/", 2)
        return f"{rest.rpartition('/')[0] or rest} on {host}"

    @property
    def data(self) -> dict[str, Any]:
        """One of `figures` in the JSON report."""
        return {
            "cell": self.cell,
            "verdict": self.verdict,
            **self.figure._asdict(),
            "curve": [point._asdict() for point in self.figure.curve],
            "notes": list(self.notes),
            "releases": [release._asdict() for release in self.releases],
        }

    @classmethod
    def all_in(cls, details: Mapping[str, Any]) -> list[Self]:
        """Those of a report."""
        return [
            cls(
                one["cell"],
                one["verdict"],
                Figure(**{name: one[name] for name in Figure._fields})._replace(
                    curve=[Point(**point) for point in one["curve"]]
                ),
                one["notes"],
                [Release(**release) for release in one["releases"]],
            )
            for one in details.get("figures", ())
        ]


def current_figures(results: CellResults) -> list[CellFigure]:
    return [
        CellFigure(record.planned.cell.id, record.verdict, outcome.figure, outcome.notes)
        for record in results.records
        if record.judgement and (outcome := record.judgement.subject).figure is not None
    ]


def with_releases(results: CellResults, also: Evidence | None = None) -> list[CellFigure]:
    """Earlier figures come from other days, so they are shown and decide nothing."""
    figures = {one.cell: one for one in current_figures(results)}
    owed = {planned.cell.id: planned for planned in results.plan.cells if planned.cell.id in figures}
    stored = [
        (one.measured_at, one.number, one.cell, one.version, _figure(owed[one.cell], one.value))
        for evidence in (filter(None, (also, results.project.evidence)) if figures else ())
        for one in evidence.every_attempt(about(owed))
        if one.cell in owed and one.version != results.project.version
    ]
    last: dict[str, dict[str, Figure | None]] = {cell: {} for cell in figures}
    for _, _, cell, version, figure in sorted(stored, key=lambda one: one[:2]):
        last[cell][version] = figure
    for cell, today in figures.items():
        releases = [
            Release(version, figure.value, figure.baseline)
            for version, figure in (*last[cell].items(), (results.project.version or "", today.figure))
            if figure and figure.label == today.figure.label
        ]
        figures[cell] = today._replace(releases=releases)
    return list(figures.values())


def judged_then(planned: PlannedCell, receipt: Receipt) -> Judgement:
    """An earlier release's receipt, beside the engines that it was compared with."""
    now = planned.job.criteria
    engines = {name: now.comparators.get(name) for name in receipt.inputs.comparators}
    return judge_cell(now.but(comparators=engines), receipt.observations)


def _figure(planned: PlannedCell, receipt: Receipt) -> Figure | None:
    is_same_request = receipt.inputs.request == planned.job.request_digest
    return judged_then(planned, receipt).subject.figure if is_same_request else None
