"""What no single derived cell shows: that an argument does something, that sampling works, and that
each rung is answered on some host. Both layouts state these facts the same way."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from crux_contracts.findings import Finding, Location
from crux_contracts.plan.cell import Cell, Setting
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
