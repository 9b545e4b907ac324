"""Effect and sampling cells in our own layout: their outputs compared, under the contract's expectations."""

from collections.abc import Collection, Iterator

from crux_contracts.check.effects import check_effects
from crux_contracts.check.flakes import sampled
from crux_contracts.check.ledger import Ledger, Record
from crux_contracts.digest import digest_data
from crux_contracts.findings import Finding
from crux_contracts.model.observation import Observation
from crux_contracts.model.readiness import Expectation
from crux_contracts.plan.cell import COMPARES_OUTPUT, Cell
from crux_contracts.plan.derived import SAMPLING_CONTROLS
from crux_contracts.plan.expectations import expected_of
from crux_contracts.shacl.node import Node


class Outputs:
    """Only what passed is compared. A cell that did not is refused by itself, and would only add noise.

    The `covered` cells are known failures, so the effect or the control that each stands for is not owed.
    """

    def __init__(self, ledger: Ledger, covered: Collection[str]) -> None:
        self._covered = covered
        readiness = ledger.project.readiness
        self._expectations: list[Expectation] = readiness.value.expectations if readiness else []
        compared = [one for one in ledger.records if one.obligation.cell.kind in COMPARES_OUTPUT]
        unsettled = {one.obligation.cell.verb for one in compared if one.current is None}
        self._records = {
            one.obligation.cell.id: one for one in compared if one.obligation.cell.verb not in unsettled
        }
        self._sized = {one.obligation.cell.id: one for one in ledger.records if one.obligation.cell.rung}
        self._digests = {name: _steady_output(record) for name, record in self._records.items()}

    def findings(self) -> list[Finding]:
        records = {
            name: record
            for name, record in (self._sized | self._records).items()
            if (name in self._records and name not in self._covered)
            or record.obligation.cell.kind in ("prompt", "matrix")
        }
        return check_effects(
            [record.obligation.cell for record in records.values()],
            self._digests,
            lambda cell: records[cell.id].obligation.owed_by,
            accounted_for=lambda cell: bool(self._expected(cell)),
            excused_controls=self._excused_controls,
        )

    def nodes(self) -> Iterator[Node]:
        bases = {}
        for name, record in self._records.items():
            cell = record.obligation.cell
            if cell.kind == "base" and _seen(record):
                bases[cell.verb, cell.host, cell.model] = self._digests[name]
                yield _node("BaseOutput", record, repeats=self._digests[name] is not None)
        for name, record in self._records.items():
            cell = record.obligation.cell
            base = bases.get((cell.verb, cell.host, cell.model))
            if cell.kind == "effect" and "no-change" in self._expected(cell) and base and self._digests[name]:
                yield _node("QuietArgument", record, leavesOutput=self._digests[name] == base)

    def _expected(self, cell: Cell) -> dict[str, Expectation]:
        return expected_of(self._expectations, cell.verb, cell.settings)

    def _excused_controls(self, verb: str) -> Collection[str]:
        """Without a seed, sampling cannot be told from chance. Such a verb owes only what it can express."""
        has_no_seed = any(one.expect == "no-seed" and verb in (one.verbs or ()) for one in self._expectations)
        if has_no_seed:
            return SAMPLING_CONTROLS
        cells = (self._records[name].obligation.cell for name in self._covered if name in self._records)
        return [cell.control for cell in cells if cell.control and cell.verb == verb]


def _seen(record: Record) -> Observation | None:
    if record.current is None or record.verdict != "GREEN":
        return None
    return record.current.value.observations[record.obligation.job.criteria.subject]


def _steady_output(record: Record) -> str | None:
    seen = _seen(record)
    if seen is None or (record.obligation.job.request.twice and seen.repeat_sha256 != seen.output_sha256):
        return None
    return digest_data(sampled(seen)) if record.obligation.cell.kind == "sampling" else seen.output_sha256


def _node(kind: str, record: Record, **facts: bool) -> Node:
    name = record.obligation.cell.id
    return Node(kind, name, facts, lambda _: record.current.at() if record.current else None, name)
