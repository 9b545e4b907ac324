"""A project's file of shapes, in Turtle or YAML, as a graph."""

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from rdflib import RDF, SH, XSD, BNode, Graph, Literal, URIRef
from rdflib.collection import Collection
from rdflib.plugins.parsers.notation3 import BadSyntax
from rdflib.term import Node as Term

from crux_contracts.documents.document import Malformed, position_of, refuse_conflict, shorten
from crux_contracts.documents.text import decode
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Finding, Location
from crux_contracts.model.user_shapes import NodeShape, PropertyShape, UserShapes
from crux_contracts.project.files import Files
from crux_contracts.shacl.graph import CRUX, literal

PREFIXES = {"crux": str(CRUX), "sh": str(SH), "xsd": str(XSD), "rdf": str(RDF)}
_NAMESPACE_OF_VALUE = {"targetClass": "crux", "datatype": "xsd", "nodeKind": "sh", "severity": "sh"}


class ShapeFile(NamedTuple):
    path: str
    text: str
    graph: Graph

    def place_of(self, term: Term | None) -> Location:
        """Triples keep no position, so this is where the term's name first stands outside a comment."""
        name = re.split("[#/:]", str(term))[-1] if isinstance(term, URIRef) else str(term or "")
        mention = rf"^[ \t]*#.*|((?:\w+:)?(?<!\w){re.escape(name)}(?!\w))"
        found = next((match for match in re.finditer(mention, self.text, re.MULTILINE) if match[1]), None)
        return Location(self.path, *position_of(self.text, found.start() if found and name else 0))


def read_shape_file(files: Files, path: str) -> ShapeFile | None:
    """None if the file is malformed, with the findings in `files.findings`."""
    try:
        if path.lower().endswith(".ttl"):
            text = decode(files.tree.read(path))
            return ShapeFile(path, text, _from_turtle(text))
        loaded = files.load(path, UserShapes)
        return ShapeFile(path, decode(files.tree.read(path)), _from_yaml(loaded.value)) if loaded else None
    except UnreadableFile as error:
        finding = Finding("file-unreadable", error.message, Location(path))
    except Malformed as malformed:
        finding = malformed.finding(path)
    if finding not in files.findings:
        files.findings.append(finding)
    return None


def _from_turtle(text: str) -> Graph:
    refuse_conflict(text)
    # rdflib logs a traceback for an ill-typed literal, which the vetting then reports properly.
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)
    graph = Graph(bind_namespaces="none")
    try:
        graph.parse(data=text, format="turtle", publicID="file:///")
    except BadSyntax as error:
        reason = re.search(r"Bad syntax \((.*)\) at \^", str(error))
        message = f"not valid Turtle: {shorten(reason[1], 120) if reason else 'bad syntax'}"
        raise Malformed("own-rule-invalid", message, (min(error.lines, text.count("\n")) + 1, 1)) from error
    except Exception as error:  # rdflib's parser fails with whatever exception it happens to meet.
        raise Malformed("own-rule-invalid", f"not valid Turtle: {shorten(str(error))}") from error
    for subject, predicate, value in list(graph):
        # In RDF "a" and "a"^^xsd:string are one term, but not to rdflib.
        if isinstance(value, Literal) and value.datatype == XSD.string:
            graph.remove((subject, predicate, value)).add((subject, predicate, Literal(str(value))))
    return graph


def _from_yaml(document: UserShapes) -> Graph:
    graph = Graph(bind_namespaces="none")
    for shape in document.shapes:
        graph.add((_add_shape(graph, shape), RDF.type, SH.NodeShape))
    return graph


def _add_shape(graph: Graph, shape: NodeShape | PropertyShape) -> Term:
    subject = BNode()
    for name, field in type(shape).model_fields.items():
        term, value = field.alias or name, getattr(shape, name)
        if value is None:
            continue
        if term == "properties":
            for member in value:
                graph.add((subject, SH.property, _add_shape(graph, member)))
        else:
            graph.add((subject, SH.name if term == "id" else SH[term], _object(graph, term, value)))
    return subject


def _object(graph: Graph, term: str, value: NodeShape | list[str] | str | float) -> Term:
    if isinstance(value, NodeShape):
        return _add_shape(graph, value)
    if isinstance(value, list):
        return _list(graph, (_object(graph, term, item) for item in value))
    if term in _NAMESPACE_OF_VALUE or term in ("path", "ignoredProperties"):
        prefix, _, name = str(value).rpartition(":")
        prefix = prefix or _NAMESPACE_OF_VALUE.get(term, "crux")
        return URIRef(PREFIXES.get(prefix, f"{prefix}:") + name)
    return literal(value)


def _list(graph: Graph, items: Iterable[Term]) -> Term:
    members = list(items)
    return Collection(graph, BNode(), members).uri if members else RDF.nil
