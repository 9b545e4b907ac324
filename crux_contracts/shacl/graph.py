"""Facts as RDF."""

import math
from collections.abc import Mapping
from decimal import Decimal

from rdflib import RDF, Graph, Literal, Namespace, URIRef
from rdflib.term import Node as Term

from crux_contracts.shacl.node import Facts, Value

CRUX = Namespace("urn:crux:")
NODE_PREFIX = "urn:crux-node:"


def local_name(term: Term | None) -> str:
    """The name of a `crux:` class or predicate; empty for anything else, such as a complex path."""
    text = str(term)
    return text.removeprefix(CRUX) if isinstance(term, URIRef) and text.startswith(CRUX) else ""


def values_of(stated: "Value | tuple[Value, ...] | None") -> tuple[Value, ...]:
    if stated is None:
        return ()
    return stated if isinstance(stated, tuple) else (stated,)


def literal(value: str | bool | int | float) -> Literal:
    """Floats become decimals, because as a double 0.98 is less than Turtle's `0.98`.

    NaN and infinity become text, which no range admits; pySHACL would find NaN below every maximum.
    """
    if isinstance(value, bool):
        return Literal(value)
    if isinstance(value, int):
        return Literal(int(value))
    if isinstance(value, float) and math.isfinite(value):
        return Literal(Decimal(repr(float(value))))
    return Literal(str(value))


class FactGraph:
    """Each node is a tree of fresh IRIs, so no two nodes share anything but literals."""

    def __init__(self) -> None:
        self.graph = Graph(bind_namespaces="none")
        self.root_of: dict[Term, URIRef] = {}

    def add(self, facts: Facts, kind: str | None = None, root: URIRef | None = None) -> URIRef:
        subject = URIRef(f"{NODE_PREFIX}{len(self.root_of)}")
        root = self.root_of[subject] = root or subject
        if kind is not None:
            self.graph.add((subject, RDF.type, CRUX.term(kind)))
        for predicate, stated in facts.items():
            for value in values_of(stated):
                term = self.add(value, root=root) if isinstance(value, Mapping) else literal(value)
                self.graph.add((subject, CRUX.term(predicate), term))
        return subject
