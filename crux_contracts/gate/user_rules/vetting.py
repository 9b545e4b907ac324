"""What is wrong with a project's shapes themselves.

SHACL passes whatever it does not understand: a misspelt class selects nothing, a misspelt path has no
value to refuse, and a misspelt term is a comment. So nothing is run that is not known to mean something.
"""

import re
from collections.abc import Iterable, Iterator

from rdflib import DCTERMS, RDF, RDFS, SH, XSD, Graph, Literal, URIRef
from rdflib.term import Node as Term

from crux_contracts.documents.document import shorten
from crux_contracts.findings import Finding
from crux_contracts.gate.user_rules.graph import PREFIXES, ShapeFile
from crux_contracts.gate.user_rules.vocabulary import Terms, vocabulary
from crux_contracts.limits import MAX_NESTING
from crux_contracts.model.wording import did_you_mean
from crux_contracts.shacl.graph import CRUX, local_name
from crux_contracts.shacl.shapes import ALTERNATIVES, COMPARISONS, CONSTRAINTS, sh_terms

_CONSTRAINTS = CONSTRAINTS - sh_terms("class")
_PREDICATES = (
    _CONSTRAINTS
    | sh_terms("targetClass path alternativePath flags ignoredProperties qualifiedValueShapesDisjoint")
    | sh_terms("message severity name description order")
    | {RDF.type, RDF.first, RDF.rest, RDFS.label, RDFS.comment, RDFS.seeAlso, DCTERMS.description}
)
_CHOICES: dict[Term, frozenset[Term]] = {
    RDF.type: sh_terms("NodeShape PropertyShape"),
    SH.severity: sh_terms("Violation Warning Info"),
    SH.nodeKind: sh_terms("IRI Literal BlankNode BlankNodeOrIRI BlankNodeOrLiteral IRIOrLiteral"),
    SH.datatype: frozenset({XSD.string, XSD.boolean, XSD.integer, XSD.decimal}),
}
_TAKE_LISTS = ALTERNATIVES | sh_terms("in languageIn ignoredProperties alternativePath")
_TAKE_A_SHAPE = sh_terms("property node not qualifiedValueShape")


class _Unusable(Exception):
    def __init__(self, message: str, term: Term | None = None) -> None:
        super().__init__(message)
        self.term = term


def spell(term: Term) -> str:
    if not isinstance(term, URIRef):
        return f'"{shorten(str(term))}"' if isinstance(term, Literal) else "an anonymous shape"
    for prefix, namespace in PREFIXES.items():
        if term.startswith(namespace):
            return f"{prefix}:{shorten(term.removeprefix(namespace))}"
    return f"<{shorten(term.removeprefix('file:///'), 120)}>"


def vet(file: ShapeFile) -> list[Finding]:
    """Terms first: the shapes can be followed only once every term is known."""
    faults = [
        fault for _, predicate, value in file.graph for fault in _term_faults(file.graph, predicate, value)
    ]
    faults = faults or _Walker(file.graph).walk_targeted()
    findings = {Finding("own-rule-invalid", str(fault), file.place_of(fault.term)) for fault in faults}
    return sorted(findings, key=lambda finding: (finding.location, finding.message))


def _unknown(what: str, term: Term, known: Iterable[Term], ending: str = "") -> _Unusable:
    by_name = {re.split("[#/:]", str(choice))[-1]: spell(choice) for choice in known}
    suggestion = did_you_mean(re.split("[#/:]", str(term))[-1], by_name)
    suggestion = re.sub("`(.*)`", lambda name: by_name[name[1]], suggestion)
    return _Unusable(f"{spell(term)} is not {what}{suggestion or ending}", term)


def _term_faults(graph: Graph, predicate: Term, value: Term) -> Iterator[_Unusable]:
    if predicate not in _PREDICATES:
        is_shacl = str(predicate) in map(str, dir(SH))
        yield _unknown("a term that can be used here", predicate, () if is_shacl else _PREDICATES)
    elif predicate in _CHOICES and value not in _CHOICES[predicate]:
        yield _unknown(f"a value of {spell(predicate)}", value, _CHOICES[predicate])
    elif predicate == SH.targetClass and local_name(value) not in vocabulary():
        yield _unknown("a class of the vocabulary", value, map(CRUX.term, vocabulary()))
    elif predicate in _TAKE_LISTS and value != RDF.nil and (value, RDF.first, None) not in graph:
        yield _Unusable(f"{spell(predicate)} takes a list in round brackets", predicate)
    elif isinstance(value, Literal) and value.ill_typed:
        yield _Unusable(f"{spell(value)} is not of the type that it claims", value)


class _Walker:
    """Follows each targeted shape, knowing which predicates its focus can have."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._seen: set[tuple[Term, frozenset[str]]] = set()
        self._faults: list[_Unusable] = []

    def walk_targeted(self) -> list[_Unusable]:
        graph = self._graph
        for shape, kind in graph.subject_objects(SH.targetClass):
            self._walk(shape, vocabulary()[local_name(kind)], ())
        if self._faults:
            return self._faults
        if not self._seen:
            return [_Unusable("no shape in this file has a sh:targetClass, so it judges nothing")]
        shapes = {shape for term in (*_CONSTRAINTS, SH.path, RDF.type) for shape in graph.subjects(term)}
        unreached = shapes - {shape for shape, _ in self._seen}
        return [
            _Unusable(f"{spell(shape)} has no sh:targetClass and no shape uses it", shape)
            for shape in unreached
            if not any(user in unreached for user in graph.subjects(None, shape))
        ]

    def _walk(self, shape: Term, focus: Terms, above: tuple[Term, ...]) -> None:
        try:
            if shape in above or len(above) > MAX_NESTING:
                raise _Unusable(f"{spell(shape)} refers to itself, or is nested too deeply", shape)
            if (shape, frozenset(focus)) not in self._seen:
                self._seen.add((shape, frozenset(focus)))
                self._walk_parts(shape, focus, (*above, shape))
        except _Unusable as fault:
            self._faults.append(fault)
        except (ValueError, RecursionError):
            self._faults.append(_Unusable("a list or a path runs in a circle"))

    def _walk_parts(self, shape: Term, focus: Terms, above: tuple[Term, ...]) -> None:
        graph = self._graph
        path = graph.value(shape, SH.path)
        values = focus if path is None else self._follow(path, focus)
        if _CONSTRAINTS.isdisjoint(graph.predicates(shape)):
            subject = spell(shape) if path is None else f"the shape on {spell(path)}"
            raise _Unusable(f"{subject} has no constraint", path or shape)
        for predicate, value in graph.predicate_objects(shape):
            if predicate in COMPARISONS:
                self._follow(value, focus)
            elif predicate in _TAKE_A_SHAPE:
                self._walk(value, values, above)
            elif predicate in ALTERNATIVES:
                for member in graph.items(value):
                    self._walk(member, values, above)

    def _follow(self, path: Term, focus: Terms) -> Terms:
        graph = self._graph
        if alternatives := graph.value(path, SH.alternativePath):
            ends = [self._follow(member, focus) for member in graph.items(alternatives)]
            return {name: terms for end in ends for name, terms in end.items()}
        if (path, RDF.first, None) in graph:
            for step in graph.items(path):
                focus = self._follow(step, focus)
            return focus
        if local_name(path) not in focus:
            ending = (
                f"; the paths here are {', '.join(sorted(focus))}" if focus else "; a plain value has none"
            )
            raise _unknown("a path here", path, map(CRUX.term, focus), ending)
        return focus[local_name(path)]
