"""What no single derived cell shows: that an argument does something, that sampling works, and that
each rung is answered on some host. Both layouts state these facts the same way."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from crux_contracts.digest import digest_data
from crux_contracts.findings import Finding, Location
from crux_contracts.gate.flakes import sampled
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.observation import Observation
from crux_contracts.model.readiness import Expectation
from crux_contracts.plan.cell import COMPARES_OUTPUT, Cell, Setting
from crux_contracts.plan.derived import SAMPLING_CONTROLS
from crux_contracts.plan.expectations import expected_of
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node

SHAPES = "derived-cells.ttl"

OutputDigests = Mapping[str, str | None]
"""The digest of what each cell printed, by cell id. A cell that is absent or None was not measured."""

Locate = Callable[[Cell], Location | None]

# Each comparison: the controls that it needs, and whether their outputs must all be equal or must not.
_COMPARISONS = {
    "sampledDiffers": (("t0", "seed-a", "seed-b"), False),
    "seedRepeatable": (("seed-a", "seed-a-again"), True),
    "seedsDiffer": (("seed-a", "seed-b"), False),
    "greedyAgrees": (("t0", "topk1"), True),
}


def check_effects(
    cells: Sequence[Cell],
    outputs: OutputDigests,
    locate: Locate,
    *,
    accounted_for: Callable[[Cell], bool] = lambda cell: False,
    excused_controls: Callable[[str], Collection[str]] = lambda verb: (),
) -> list[Finding]:
    """`accounted_for` picks the effect cells whose argument need not change the output.

    `excused_controls` names, for a verb, the sampling controls that it cannot express.
    """
    nodes = [
        *coverage_nodes(cells, locate),
        *effect_nodes(cells, outputs, locate, accounted_for),
        *sampling_nodes(cells, outputs, locate, excused_controls),
    ]
    return apply_shapes(SHAPES, nodes)


def coverage_nodes(cells: Iterable[Cell], locate: Locate) -> Iterator[Node]:
    """One for each model and rung. Refusals on every host would prove nothing of that rung."""
    best_cells: dict[tuple[str, str], Cell] = {}
    for cell in cells:
        model, rung = cell.model, cell.rung
        if model and rung and not best_cells.setdefault((model.sha256, rung.id), cell).fits and cell.fits:
            best_cells[model.sha256, rung.id] = cell
    for (_, rung_id), cell in best_cells.items():
        yield _node("Coverage", f"{_file(cell)} at {rung_id}", {"fitsSomeHost": cell.fits}, cell, locate)


def effect_nodes(
    cells: Sequence[Cell], outputs: OutputDigests, locate: Locate, accounted_for: Callable[[Cell], bool]
) -> Iterator[Node]:
    """One for each verb, argument and level. One host and model on which it shows is enough."""
    bases = {_setting_of(cell): outputs.get(cell.id) for cell in cells if cell.kind == "base"}
    groups: dict[tuple[str, Setting], list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.kind == "effect" and not accounted_for(cell):
            groups[cell.verb, cell.settings[0]].append(cell)
    for (verb, setting), own in groups.items():
        pairs = [(outputs.get(cell.id), bases.get(_setting_of(cell))) for cell in own]
        changes = [changed != base for changed, base in pairs if changed and base]
        facts = {"compared": bool(changes), "changesOutput": any(changes) if changes else None}
        yield _node("Effect", f"{verb} {setting}", facts, own[0], locate)


def sampling_nodes(
    cells: Iterable[Cell],
    outputs: OutputDigests,
    locate: Locate,
    excused_controls: Callable[[str], Collection[str]],
) -> Iterator[Node]:
    """One for each verb, host and representative model."""
    groups: dict[tuple[str, str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.kind == "sampling":
            groups[_setting_of(cell)].append(cell)
    for own in groups.values():
        first = own[0]
        printed = {cell.control: outputs.get(cell.id) for cell in own}
        facts = _sampling_facts(printed, set(excused_controls(first.verb)).difference(printed))
        yield _node("Sampling", f"sampling of {first.verb}/{first.host}/{_file(first)}", facts, first, locate)


def _sampling_facts(printed: Mapping[str | None, str | None], excused: Collection[str]) -> Facts:
    results: dict[str, bool] = {}
    lacking: set[str] = set()
    unmeasured: set[str] = set()
    for name, (controls, must_agree) in _COMPARISONS.items():
        if absent := {control for control in controls if control not in printed}:
            lacking |= absent.difference(excused)
        elif blank := {control for control in controls if not printed[control]}:
            unmeasured |= blank
        else:
            results[name] = (len({printed[control] for control in controls}) == 1) == must_agree
    return {
        **results,
        "controlLacking": tuple(sorted(lacking)),
        "controlUnmeasured": tuple(sorted(unmeasured)),
    }


def _setting_of(cell: Cell) -> tuple[str, str, str]:
    return cell.verb, cell.host, cell.model.sha256 if cell.model else ""


def _file(cell: Cell) -> str:
    return cell.model.file if cell.model else "-"


def _node(kind: str, name: str, facts: Facts, cell: Cell, locate: Locate) -> Node:
    return Node(kind, name, facts, lambda _: locate(cell))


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
