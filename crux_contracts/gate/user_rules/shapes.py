"""A project's own SHACL shapes, applied."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module

from rdflib import SH, Graph

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.gate.user_rules.graph import ShapeFile, read_shape_file
from crux_contracts.gate.user_rules.vetting import vet
from crux_contracts.model.parse import Loaded
from crux_contracts.model.user_shapes import UserShapes
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_own_shapes
from crux_contracts.shacl.graph import CRUX, local_name, values_of
from crux_contracts.shacl.node import Facts, Node
from crux_contracts.system.patterns import pattern_time_limit

_SECONDS_A_NODE_AND_TRIPLE = 0.0005
_STATED_ONLY_AT_THE_GATE = (CRUX.ReleaseCell, CRUX.BaseOutput, CRUX.QuietArgument, CRUX.Verdict)
_JUDGE_ABSENCE = (SH.minCount, SH.maxCount, SH.hasValue, SH.equals, SH.qualifiedMinCount)


def check(loaded: Loaded[UserShapes], files: Files, *, gate: bool) -> list[Finding]:
    return vet_shapes(files, loaded.document.file)


def vet_shapes(files: Files, path: str) -> list[Finding]:
    """What is wrong with the shapes themselves, without applying them."""
    file = read_shape_file(files, path)
    return vet(file) if file else []


def apply_shape_file(files: Files, path: str, nodes_of: Callable[[str], Sequence[Node]]) -> list[Finding]:
    file = read_shape_file(files, path)
    if file is None:
        return []
    if faults := vet(file):
        return faults
    graph = file.graph
    _share_cell_targets(
        graph, at_gate=bool(nodes_of("ReleaseCell")), has_cells=bool(nodes_of("RecordedCell"))
    )
    kinds = sorted({local_name(kind) for kind in graph.objects(None, SH.targetClass)})
    nodes = [node for kind in kinds for node in nodes_of(kind)]
    findings = list(_idle(file, nodes_of))
    if (None, SH.closed, None) not in graph:
        # With fewer facts, more nodes are equal and are judged only once.
        read = {local_name(term) for term in graph.objects()}
        nodes = [replace(node, facts=_only(node.facts, read)) for node in nodes]
    import_module("pyshacl")  # before the clock starts
    try:
        with pattern_time_limit(extra_seconds=_SECONDS_A_NODE_AND_TRIPLE * len(nodes) * len(graph)):
            failures = apply_own_shapes(graph, nodes, rule="own-shape-failed", origin=path)
    except (CannotJudge, re.error, TypeError, ValueError, OverflowError, RecursionError) as error:
        return [Finding("own-rule-invalid", f"the shapes cannot be applied: {error}", Location(path))]
    return findings + [replace(failure, hint=f"This rule is in {path}.") for failure in failures]


def _share_cell_targets(graph: Graph, *, at_gate: bool, has_cells: bool) -> None:
    """A cell is a RecordedCell to `validate` and a ReleaseCell to `gate`, which demands all that both do."""
    if at_gate:
        for shape in list(graph.subjects(SH.targetClass, CRUX.RecordedCell)):
            graph.remove((shape, SH.targetClass, CRUX.RecordedCell)).add(
                (shape, SH.targetClass, CRUX.ReleaseCell)
            )
    elif has_cells:
        for kind in _STATED_ONLY_AT_THE_GATE:
            graph.remove((None, SH.targetClass, kind))


def _idle(file: ShapeFile, nodes_of: Callable[[str], Sequence[Node]]) -> Iterator[Finding]:
    graph = file.graph
    idle = {}
    for shape, kind in graph.subject_objects(SH.targetClass):
        name, nodes = local_name(kind), nodes_of(local_name(kind))
        if not nodes:
            idle[f"the project has no crux:{name}, so the shape judges nothing"] = kind
            continue
        for part in graph.objects(shape, SH.property):
            steps = [
                step for path in graph.objects(part, SH.path) for step in list(graph.items(path)) or [path]
            ]
            names = [local_name(step) for step in steps]
            if not (names and all(names)) or any((part, term, None) in graph for term in _JUDGE_ABSENCE):
                continue
            if not any(_has_value(node.facts, names) for node in nodes):
                idle[f"no crux:{name} has a value at {'/'.join(names)}, so the shape judges nothing"] = steps[
                    -1
                ]
    for message, term in sorted(idle.items()):
        yield Finding("own-rule-idle", message, file.place_of(term))


def _has_value(facts: Facts, path: Sequence[str]) -> bool:
    values = values_of(facts.get(path[0]))
    if len(path) == 1:
        return bool(values)
    return any(_has_value(value, path[1:]) for value in values if isinstance(value, Mapping))


def _only(facts: Facts, predicates: Collection[str]) -> Facts:
    return {
        predicate: tuple(
            _only(value, predicates) if isinstance(value, Mapping) else value for value in values_of(stated)
        )
        for predicate, stated in facts.items()
        if predicate in predicates
    }
