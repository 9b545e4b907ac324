"""Known-bad nodes that a shape file lists, to prove on every run that its constraints can still fail.

Each is written on the node shape, so that deleting a constraint does not delete its counterexample too:

    crux:refuses ( crux:fresh )                   no value for crux:fresh
    crux:refuses ( crux:fresh false )             this value
    crux:refuses ( crux:row [] [ crux:a 1 ] )     two nested nodes; several values must trip a count
    crux:refuses ( crux:low 2 crux:high 1 )       must trip on crux:low, given crux:high
    crux:refuses [ crux:a 1 ]                     must trip a constraint of the node shape itself

`crux:accepts` has the same forms and must not trip.
"""

from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from rdflib import RDF, SH, Graph, Literal, URIRef
from rdflib.term import Node as Term

from crux_contracts.shacl.graph import CRUX, local_name, values_of
from crux_contracts.shacl.node import Facts, Value
from crux_contracts.shacl.shapes import Shapes

_TARGETS = (SH.targetClass, SH.targetSubjectsOf, SH.targetObjectsOf, SH.targetNode)
_COUNTS = {
    SH.MinCountConstraintComponent,
    SH.MaxCountConstraintComponent,
    SH.QualifiedMinCountConstraintComponent,
    SH.QualifiedMaxCountConstraintComponent,
}


class Counterexample(NamedTuple):
    """`judges` are the shapes that must refuse the facts, or accept them.

    One with a `kind` reaches them as real nodes do, through its class. The others are shown to
    their judges alone, which is several times cheaper.
    """

    owner: Term
    facts: Facts
    predicate: str
    refused: bool
    judges: tuple[Term, ...]
    kind: str | None = None

    def require_outcome(self, shapes: Shapes, results: Collection[tuple[Term, Term]]) -> None:
        """`results` are the (shape, constraint component) pairs that the counterexample tripped."""
        tripped = {component for shape, component in results if shape in self.judges}
        if self.refused and len(values_of(self.facts.get(self.predicate))) > 1:
            tripped &= _COUNTS
        if bool(tripped) != self.refused:
            outcome = "accepts the known-bad" if self.refused else "refuses the known-good"
            raise shapes.broken(f"{_name(self.owner)} {outcome} node {self.facts}")


def counterexamples_for(shapes: Shapes, kinds: Collection[str]) -> list[Counterexample]:
    """The counterexamples of every shape that judges these kinds of node."""
    graph = shapes.graph
    targeted = [shape for target in _TARGETS for shape in graph.subjects(target)]
    with_examples = {*graph.subjects(CRUX.refuses), *graph.subjects(CRUX.accepts)}
    if unused := with_examples.difference(shapes.reachable(targeted)):
        raise shapes.broken(f"nothing is judged by {min(map(_name, unused))}")
    targets = [(shape, kind) for kind in sorted(kinds) for shape in shapes.targeting(kind)]
    added = {
        shape: _counterexamples_of(shapes, shape) for shape in shapes.reachable(shape for shape, _ in targets)
    }
    examples = [example for own in added.values() for example in own]
    for shape, kind in targets:
        if added[shape]:
            examples.append(added[shape][0]._replace(kind=kind))
        elif shapes.default_rule is None:
            raise shapes.broken(f"{_name(shape)} has no `crux:refuses` counterexample")
    return examples


def _counterexamples_of(shapes: Shapes, owner: Term) -> list[Counterexample]:
    graph = shapes.graph
    examples = []
    for verb, refused in ((CRUX.refuses, True), (CRUX.accepts, False)):
        for written in graph.objects(owner, verb):
            if (written, RDF.first, None) not in graph:
                examples.append(Counterexample(owner, _facts(graph, written), "", refused, (owner,)))
                continue
            facts = _listed_facts(shapes, written)
            predicate = next(iter(facts))
            judges = tuple(
                shape
                for shape in graph.objects(owner, SH.property)
                if (shape, SH.path, CRUX.term(predicate)) in graph
            )
            examples.append(Counterexample(owner, facts, predicate, refused, judges))
    return sorted(examples, key=lambda example: (not example.refused, repr(example.facts)))


def _listed_facts(shapes: Shapes, written: Term) -> Facts:
    facts: dict[str, tuple[Value, ...]] = {}
    predicate = None
    for item in shapes.graph.items(written):
        if isinstance(item, URIRef):
            predicate = local_name(item)
            facts[predicate] = ()
        elif predicate is None:
            raise shapes.broken("a counterexample list must start with a predicate")
        else:
            facts[predicate] += (_value(shapes.graph, item),)
    return facts


def _facts(graph: Graph, written: Term) -> Facts:
    return {
        local_name(predicate): tuple(_value(graph, value) for value in graph.objects(written, predicate))
        for predicate in sorted(set(graph.predicates(written)), key=str)
    }


def _value(graph: Graph, written: Term) -> Value:
    if not isinstance(written, Literal):
        return _facts(graph, written)
    value = written.toPython()
    if isinstance(value, Decimal):
        return float(value)
    return value if isinstance(value, bool | int | float) else str(written)


def _name(shape: Term) -> str:
    return f"crux:{local_name(shape)}" if local_name(shape) else "an anonymous shape"
