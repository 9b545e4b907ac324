"""One pySHACL run over nodes and counterexamples, and its report as plain values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import pyshacl
from pyshacl.errors import ReportableRuntimeError
from rdflib import SH, Graph, Literal
from rdflib.term import Node as Term

from crux_contracts.findings import Severity
from crux_contracts.model.listing import first_few
from crux_contracts.shacl.counterexamples import Counterexample, counterexamples_for
from crux_contracts.shacl.graph import CRUX, FactGraph, local_name
from crux_contracts.shacl.node import Node
from crux_contracts.shacl.shapes import Shapes

_VALUES_SHOWN = 5


class Violation(NamedTuple):
    """One shape that one node fails. `details` are the failed (predicate, text) of its nested nodes."""

    predicate: str
    rule: str
    text: str
    details: tuple[tuple[str, str], ...]
    cause: str
    severity: Severity


class _Result(NamedTuple):
    focus: Term
    shape: Term
    component: Term
    value: Term | None
    details: tuple["_Result", ...]


def run_shapes(
    shapes: Shapes, nodes: Sequence[Node], *, counterexamples: bool = True
) -> list[list[Violation]]:
    """The violations of each node. Raises `CannotJudge` unless every counterexample has its outcome."""
    kinds = frozenset(node.kind for node in nodes if counterexamples)
    examples, aimed = _aimed_at_examples(shapes, kinds)
    data = FactGraph()
    added = _add_examples(data, examples)
    roots = [data.add(node.facts, node.kind) for node in nodes]

    by_root: dict[Term, list[_Result]] = defaultdict(list)
    for result in _validate(shapes, data.graph, aimed):
        if result.focus not in data.root_of:
            raise shapes.broken(f"a shape targets {result.focus}, which is not a node")
        by_root[data.root_of[result.focus]].append(result)
    for example, root in zip(examples, added, strict=True):
        example.require_outcome(shapes, [(result.shape, result.component) for result in by_root[root]])
    return [_violations(shapes, data.graph, by_root[root]) for root in roots]


@lru_cache(maxsize=16)
def _aimed_at_examples(shapes: Shapes, kinds: frozenset[str]) -> tuple[list[Counterexample], Graph]:
    """The counterexamples, and the shapes aimed at them. They come first, so their IRIs never vary."""
    examples = counterexamples_for(shapes, kinds)
    aimed = Graph(bind_namespaces="none")
    aimed += shapes.graph
    for example, root in zip(examples, _add_examples(FactGraph(), examples), strict=True):
        for judge in example.judges if example.kind is None else ():
            aimed.add((judge, SH.targetNode, root))
    return examples, aimed


def _add_examples(data: FactGraph, examples: Sequence[Counterexample]) -> list[Term]:
    return [data.add(example.facts, example.kind) for example in examples]


def _validate(shapes: Shapes, data: Graph, aimed: Graph) -> list[_Result]:
    try:
        _, report, text = pyshacl.validate(data, shacl_graph=aimed, inplace=True)
    except ReportableRuntimeError as error:
        raise shapes.broken(str(error.message).splitlines()[0]) from error
    if not isinstance(report, Graph):
        raise shapes.broken(text)

    def read(written: Term) -> _Result:
        stated = dict(report.predicate_objects(written))
        details = tuple(map(read, report.objects(written, SH.detail)))
        component = stated[SH.sourceConstraintComponent]
        return _Result(stated[SH.focusNode], stated[SH.sourceShape], component, stated.get(SH.value), details)

    return [read(written) for written in report.objects(None, SH.result)]


def _violations(shapes: Shapes, data: Graph, results: Sequence[_Result]) -> list[Violation]:
    violations = []
    for shape, own in _by_shape(results).items():
        rule = shapes.graph.value(shape, CRUX.rule) or shapes.default_rule
        predicate, cause, text = _wording(shapes, data, shape, own)
        if rule is None:
            raise shapes.broken(f"the shape that says '{cause}' has no crux:rule")
        nested = _by_shape([leaf for result in own for leaf in _leaves(result.details)])
        details = sorted({_wording(shapes, data, *entry) for entry in nested.items()})
        if details:
            cause += ": " + "; ".join(detail_cause for _, detail_cause, _ in details)
        lenient = shapes.graph.value(shape, SH.severity) in (SH.Warning, SH.Info)
        listed = tuple((name, detail_text) for name, _, detail_text in details)
        violations.append(
            Violation(predicate, str(rule), text, listed, cause, "warning" if lenient else "error")
        )
    return sorted(violations)


def _by_shape(results: Sequence[_Result]) -> dict[Term, list[_Result]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.shape].append(result)
    return grouped


def _leaves(results: Sequence[_Result]) -> Iterator[_Result]:
    for result in results:
        yield from _leaves(result.details) if result.details else (result,)


def _wording(shapes: Shapes, data: Graph, shape: Term, results: Sequence[_Result]) -> tuple[str, str, str]:
    """The predicate, the shape's message, and that message with the values that should not be there."""
    path = shapes.graph.value(shape, SH.path)
    predicate = local_name(path)
    message = min(map(str, shapes.graph.objects(shape, SH.message)), default=None)
    values: list[Term | None] = []
    if message is None:
        names = sorted({_constraint_name(result.component) for result in results})
        message = f"{predicate or 'the node'} breaks {' and '.join(names)}"
        values = [result.value for result in results]
    if predicate and (shape, SH.maxCount, Literal(0)) in shapes.graph:
        values = [value for result in results for value in data.objects(result.focus, path)]
    shown = sorted({str(value) for value in values if isinstance(value, Literal)})
    if not shown:
        return predicate, message, message
    return predicate, message, f"{message}: {first_few(shown, _VALUES_SHOWN)}"


def _constraint_name(component: Term) -> str:
    name = str(component).removeprefix(str(SH)).removesuffix("ConstraintComponent")
    return f"sh:{name[:1].lower()}{name[1:]}"
