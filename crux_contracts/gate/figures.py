"""The figures of speed, memory and accuracy: today's, and those of the releases whose receipts are kept."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from crux_contracts.gate.results import CellResults
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.receipt import Receipt
from crux_contracts.outcome import Figure, Point
from crux_contracts.plan.planned import PlannedCell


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


def with_releases(results: CellResults, also: Iterable[Receipt] = ()) -> list[CellFigure]:
    """Earlier figures come from other days, so they are shown and decide nothing."""
    figures = {one.cell: one for one in current_figures(results)}
    last: dict[str, dict[str, Receipt]] = {cell: {} for cell in figures}
    stored = (*also, *(line.value for line in results.project.evidence.receipts)) if figures else ()
    for receipt in sorted(stored, key=lambda one: (one.measured_at, one.attempt)):
        if receipt.cell in last and receipt.version != results.project.version:
            last[receipt.cell][receipt.version] = receipt
    for planned in results.plan.cells:
        if today := figures.get(planned.cell.id):
            earlier = {version: _figure(planned, one) for version, one in last[today.cell].items()}
            releases = [
                Release(version, figure.value, figure.baseline)
                for version, figure in (*earlier.items(), (results.project.version or "", today.figure))
                if figure and figure.label == today.figure.label
            ]
            figures[today.cell] = today._replace(releases=releases)
    return list(figures.values())


def judged_then(planned: PlannedCell, receipt: Receipt) -> Judgement:
    """An earlier release's receipt, beside the engines that it was compared with."""
    now = planned.job.criteria
    engines = {name: now.comparators.get(name) for name in receipt.inputs.comparators}
    return judge_cell(now.but(comparators=engines), receipt.observations)


def _figure(planned: PlannedCell, receipt: Receipt) -> Figure | None:
    is_same_request = receipt.inputs.request == planned.job.request_digest
    return judged_then(planned, receipt).subject.figure if is_same_request else None
