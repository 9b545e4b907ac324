"""The shapes decide: nodes go in, findings come out.

Nodes with equal facts are one class, and pySHACL sees one node of each class (the "quotient").
What it says of that node is then said of every member. Shapes that could tell two members apart
are run on the whole graph. rdflib and pySHACL are imported only when there is something to judge.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crux_contracts.findings import Finding
from crux_contracts.resources import shipped
from crux_contracts.shacl.node import Facts, Node
from crux_contracts.system.headroom import require_headroom

if TYPE_CHECKING:
    from rdflib import Graph

    from crux_contracts.shacl.run import Violation
    from crux_contracts.shacl.shapes import Shapes


class Alike(NamedTuple):
    """Many nodes with one `kind` and equal `facts`. They are built only for their findings."""

    kind: str
    facts: Facts
    members: Callable[[], Iterable[Node]]


class _Settings(NamedTuple):
    folder: Path | None
    quotient: bool
    counterexamples: bool = True


_AS_SHIPPED = _Settings(folder=None, quotient=True)
_settings = ContextVar("shacl_settings", default=_AS_SHIPPED)


@contextmanager
def shacl_settings(*, folder: Path | None = None, quotient: bool = True) -> Iterator[None]:
    """Inside the block, read shape files from `folder`, or show pySHACL every node."""
    token = _settings.set(_Settings(folder, quotient))
    try:
        yield
    finally:
        _settings.reset(token)


@contextmanager
def without_counterexamples() -> Iterator[None]:
    """Only for a caller that demands findings, so that a shape that cannot fail is no help to it."""
    token = _settings.set(_settings.get()._replace(counterexamples=False))
    try:
        yield
    finally:
        _settings.reset(token)


def apply_shapes(shape_file: str, nodes: Sequence[Node | Alike]) -> list[Finding]:
    """What a shipped shape file finds, in the order of `nodes`.

    Raises `CannotJudge` if a counterexample passes, or if a node has a kind or a predicate
    that no shape reads: either way a pass would prove nothing.
    """
    if not nodes:
        return []
    require_headroom()
    from crux_contracts.shacl.shapes import read_shapes

    shapes = read_shapes((_settings.get().folder or shipped("shapes")) / shape_file)
    classes, membership = _classes(nodes)
    shapes.require_readers(classes)
    return _findings(shapes, nodes, classes, membership)


def apply_own_shapes(graph: "Graph", nodes: Sequence[Node], *, rule: str, origin: str) -> list[Finding]:
    """What a user's shapes find. They may read any part of the vocabulary; `rule` is their default id."""
    from crux_contracts.shacl.shapes import Shapes

    return _findings(Shapes(graph, origin, default_rule=rule), nodes, *_classes(nodes))


def _classes(nodes: Sequence[Node | Alike]) -> tuple[list[Node], list[int]]:
    """The first node of each class, and the class of each node."""
    firsts: list[Node] = []
    membership = []
    by_identity: dict[tuple[str, int], int] = {}
    by_value: dict[tuple[str, str], int] = {}
    for node in nodes:
        identity = node.kind, id(node.facts)
        index = by_identity.get(identity)
        if index is None:
            # repr, like RDF and unlike ==, tells True from 1 and 1 from 1.0.
            index = by_identity[identity] = by_value.setdefault((node.kind, repr(node.facts)), len(firsts))
            if index == len(firsts):
                firsts.append(next(iter(members(node))))
        membership.append(index)
    return firsts, membership


def _findings(
    shapes: "Shapes", nodes: Sequence[Node | Alike], classes: Sequence[Node], membership: Sequence[int]
) -> list[Finding]:
    from crux_contracts.shacl.run import run_shapes

    if not (_settings.get().quotient and shapes.cannot_tell_members_apart(classes)):
        nodes = classes = [member for node in nodes for member in members(node)]
        membership = range(len(nodes))
    violations = run_shapes(shapes, classes, counterexamples=_settings.get().counterexamples)
    return [
        _finding(member, violation)
        for node, index in zip(nodes, membership, strict=True)
        if violations[index]
        for member in members(node)
        for violation in violations[index]
    ]


def members(node: Node | Alike) -> Iterable[Node]:
    return node.members() if isinstance(node, Alike) else (node,)


def _finding(node: Node, violation: "Violation") -> Finding:
    notes = node.notes if node.notes is not None else {}

    def noted(text: str, predicate: str) -> str:
        note = notes.get(predicate)
        return f"{text} ({note})" if note else text

    message = noted(violation.text, violation.predicate)
    if violation.details:
        message += ": " + "; ".join(noted(text, predicate) for predicate, text in violation.details)
    return Finding(
        violation.rule,
        f"{node.name}: {message}",
        node.locate(violation.predicate),
        violation.severity,
        node.cell,
        node.hint,
        violation.cause,
    )
