"""The outputs of a native release's derived cells, set beside each other."""

from collections.abc import Collection, Iterator

from crux_contracts.digest import digest_data
from crux_contracts.findings import Finding
from crux_contracts.gate.effects import check_effects
from crux_contracts.gate.flakes import sampled
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.observation import Observation
from crux_contracts.model.readiness import Expectation
from crux_contracts.plan.cell import COMPARES_OUTPUT, Cell
from crux_contracts.plan.derived import SAMPLING_CONTROLS
from crux_contracts.plan.expectations import expected_of
from crux_contracts.shacl.node import Node


class OutputComparison:
    """Only what passed is compared. A cell that did not is refused by itself, and would only add noise.

    The `covered` cells are known failures, so the effect or the control that each stands for is not owed.
    """

    def __init__(self, results: CellResults, covered: Collection[str]) -> None:
        self._covered = covered
        readiness = results.project.readiness
        self._expectations: list[Expectation] = readiness.value.expectations if readiness else []
        compared = [one for one in results.records if one.planned.cell.kind in COMPARES_OUTPUT]
        unsettled = {one.planned.cell.verb for one in compared if one.current is None}
        self._records = {
            one.planned.cell.id: one for one in compared if one.planned.cell.verb not in unsettled
        }
        self._sized = {one.planned.cell.id: one for one in results.records if one.planned.cell.rung}
        self._digests = {name: _repeatable_output(record) for name, record in self._records.items()}

    def findings(self) -> list[Finding]:
        records = {
            name: record
            for name, record in (self._sized | self._records).items()
            if (name in self._records and name not in self._covered)
            or record.planned.cell.kind in ("prompt", "matrix")
        }
        return check_effects(
            [record.planned.cell for record in records.values()],
            self._digests,
            lambda cell: records[cell.id].planned.owed_by,
            accounted_for=lambda cell: bool(self._expected(cell)),
            excused_controls=self._excused_controls,
        )

    def nodes(self) -> Iterator[Node]:
        bases = {}
        for name, record in self._records.items():
            cell = record.planned.cell
            if cell.kind == "base" and _seen(record):
                bases[cell.verb, cell.host, cell.model] = self._digests[name]
                yield _output_node("BaseOutput", record, repeats=self._digests[name] is not None)
        for name, record in self._records.items():
            cell = record.planned.cell
            base = bases.get((cell.verb, cell.host, cell.model))
            if cell.kind == "effect" and "no-change" in self._expected(cell) and base and self._digests[name]:
                yield _output_node("QuietArgument", record, leavesOutput=self._digests[name] == base)

    def _expected(self, cell: Cell) -> dict[str, Expectation]:
        return expected_of(self._expectations, cell.verb, cell.settings)

    def _excused_controls(self, verb: str) -> Collection[str]:
        """Without a seed, sampling cannot be told from chance. Such a verb owes only what it can express."""
        has_no_seed = any(one.expect == "no-seed" and verb in (one.verbs or ()) for one in self._expectations)
        if has_no_seed:
            return SAMPLING_CONTROLS
        cells = (self._records[name].planned.cell for name in self._covered if name in self._records)
        return [cell.control for cell in cells if cell.control and cell.verb == verb]


def _seen(record: Record) -> Observation | None:
    if record.current is None or record.verdict != "GREEN":
        return None
    return record.current.value.observations[record.planned.job.criteria.subject]


def _repeatable_output(record: Record) -> str | None:
    seen = _seen(record)
    if seen is None or (record.planned.job.request.twice and seen.repeat_sha256 != seen.output_sha256):
        return None
    return digest_data(sampled(seen)) if record.planned.cell.kind == "sampling" else seen.output_sha256


def _output_node(kind: str, record: Record, **facts: bool) -> Node:
    name = record.planned.cell.id
    return Node(kind, name, facts, lambda _: record.current.at() if record.current else None, name)
