"""A shapes graph, and what can be known of it without running it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from rdflib import RDF, SH, BNode, Graph, Literal, URIRef
from rdflib.term import Node as Term

from crux_contracts.errors import CannotJudge
from crux_contracts.shacl.graph import CRUX, NODE_PREFIX, literal, local_name, values_of
from crux_contracts.shacl.node import Facts, Node

RESTORE_HINT = "Restore the shape file, or reinstall crux-contracts."


def sh_terms(names: str) -> frozenset[Term]:
    return frozenset(URIRef(f"{SH}{name}") for name in names.split())


_RANGES = sh_terms("minInclusive maxInclusive minExclusive maxExclusive")
COMPARISONS = sh_terms("equals disjoint lessThan lessThanOrEquals")
_READ_TEXT = sh_terms("pattern minLength maxLength")
ALTERNATIVES = sh_terms("and or xone")
_SUBSHAPES = sh_terms("node not qualifiedValueShape")
_BEYOND_CORE = sh_terms("sparql select ask construct js rule target expression parameter")
CONSTRAINTS = (
    _RANGES
    | COMPARISONS
    | _READ_TEXT
    | ALTERNATIVES
    | _SUBSHAPES
    | sh_terms("property minCount maxCount in hasValue datatype nodeKind class closed languageIn uniqueLang")
    | sh_terms("qualifiedMinCount qualifiedMaxCount")
)
# What sees nothing but a node's own tree. Any other SHACL term (inversePath, targetNode) may see more.
_LOCAL = CONSTRAINTS | sh_terms(
    "targetClass targetSubjectsOf path alternativePath zeroOrMorePath oneOrMorePath zeroOrOnePath flags "
    "ignoredProperties qualifiedValueShapesDisjoint message severity deactivated name description order group"
)


class Shapes:
    """`origin` names the file. Without a `default_rule`, each shape must carry its `crux:rule`."""

    def __init__(self, source: Graph, origin: str, default_rule: str | None = None) -> None:
        self.origin = origin
        self.default_rule = default_rule
        self.graph = _normalised(source)
        self._terms = {term for term in set(self.graph.predicates()) if str(term).startswith(str(SH))}
        if beyond := sorted(str(term).removeprefix(str(SH)) for term in self._terms & _BEYOND_CORE):
            raise CannotJudge(f"{origin} uses sh:{beyond[0]}, and only SHACL Core is run")
        self._readers: dict[Term, dict[str, list[Term]]] = {}

    def broken(self, what: str) -> CannotJudge:
        hint = RESTORE_HINT if self.default_rule is None else None
        return CannotJudge(f"{self.origin} cannot be trusted: {what}", hint)

    def targeting(self, kind: str) -> list[Term]:
        return sorted(self.graph.subjects(SH.targetClass, CRUX.term(kind)), key=str)

    def reachable(self, starts: Iterable[Term]) -> list[Term]:
        """These shapes and all that they refer to."""
        found = dict.fromkeys(starts)
        queue = list(found)
        for shape in queue:
            for other in (*self.graph.objects(shape, SH.property), *self._subshapes(shape)):
                if other not in found:
                    found[other] = None
                    queue.append(other)
        return queue

    def require_readers(self, nodes: Sequence[Node]) -> None:
        """A fact that no shape reads is a requirement that nothing enforces."""
        targeting = {kind: self.targeting(kind) for kind in {node.kind for node in nodes}}
        for node in nodes:
            if not targeting[node.kind]:
                raise self.broken(f"no shape targets crux:{node.kind}")
            self._require_readers(node.kind, node.facts, targeting[node.kind])

    def cannot_tell_members_apart(self, nodes: Sequence[Node]) -> bool:
        """Whether equal nodes may be judged once: no shape looks outside a node's tree or at its IRIs."""
        if not self._terms <= _LOCAL or any(
            str(term).startswith(NODE_PREFIX) for term in self.graph.objects()
        ):
            return False
        read_as_text = {
            local_name(self.graph.value(shape, SH.path))
            for constraint in _READ_TEXT
            for shape in self.graph.subjects(constraint)
        }
        if not read_as_text:
            return True
        nesting = {predicate for node in nodes for predicate in _nesting_predicates(node.facts)}
        return "" not in read_as_text and not read_as_text & nesting

    def _require_readers(self, kind: str, facts: Facts, shapes: Sequence[Term]) -> None:
        readers = [self._readers_of(shape) for shape in shapes]
        for predicate, stated in facts.items():
            if not any(predicate in known for known in readers):
                raise self.broken(f"no shape reads crux:{predicate} of a crux:{kind}")
            for value in values_of(stated):
                if isinstance(value, Mapping):
                    nested = [shape for known in readers for shape in known.get(predicate, ())]
                    self._require_readers(kind, value, nested)

    def _readers_of(self, shape: Term) -> dict[str, list[Term]]:
        """The predicates that a shape reads of its focus, each with the shapes for its nested nodes."""
        if shape in self._readers:
            return self._readers[shape]
        readers = self._readers[shape] = {}
        if (path := self.graph.value(shape, SH.path)) is not None:
            compared = [other for term in COMPARISONS for other in self.graph.objects(shape, term)]
            readers.update({local_name(other): [] for other in compared})
            readers[local_name(path)] = [*self.graph.objects(shape, SH.property), *self._subshapes(shape)]
            return readers
        for part in (*self.graph.objects(shape, SH.property), *self._subshapes(shape)):
            for predicate, nested in self._readers_of(part).items():
                readers[predicate] = [*readers.get(predicate, ()), *nested]
        return readers

    def _subshapes(self, shape: Term) -> Iterator[Term]:
        for predicate, value in self.graph.predicate_objects(shape):
            if predicate in _SUBSHAPES:
                yield value
            elif predicate in ALTERNATIVES:
                yield from self.graph.items(value)


def _nesting_predicates(facts: Facts) -> Iterator[str]:
    for predicate, stated in facts.items():
        for value in values_of(stated):
            if isinstance(value, Mapping):
                yield predicate
                yield from _nesting_predicates(value)


def _light_graph() -> Graph:
    """Half the cost of the default store, which only the graphs that pySHACL sees must have."""
    return Graph(store="SimpleMemory", bind_namespaces="none")


def _normalised(source: Graph) -> Graph:
    """A copy whose bounds compare exactly with facts, and whose anonymous shapes are named.

    pySHACL copies and prints an anonymous shape for each result, which costs more than judging.
    """
    anonymous = [shape for term in (SH.property, SH.node) for shape in source.objects(None, term)]
    anonymous += source.subjects(RDF.type, SH.NodeShape)
    names: dict[Term, Term] = {
        shape: URIRef(f"urn:crux-shape:{shape}") for shape in anonymous if isinstance(shape, BNode)
    }
    graph = _light_graph()
    for subject, predicate, value in source:
        if predicate in _RANGES and isinstance(value, Literal) and isinstance(value.value, float):
            value = literal(value.value)
        graph.add((names.get(subject, subject), predicate, names.get(value, value)))
    return graph


def read_shapes(path: Path) -> Shapes:
    try:
        return _parse(path.read_text(encoding="utf-8"), f"shapes/{path.name}")
    except (OSError, ValueError, SyntaxError) as error:
        raise CannotJudge(f"shapes/{path.name} cannot be read: {error}", RESTORE_HINT) from error


@cache
def _parse(turtle: str, origin: str) -> Shapes:
    return Shapes(_light_graph().parse(data=turtle, format="turtle"), origin)
