"""Take each constraint out of each shipped shape file in turn: its counterexamples must notice."""

import pytest
from rdflib import SH, Graph

from crux_contracts.errors import CannotJudge
from crux_contracts.resources import shipped
from crux_contracts.rules import catalogue
from crux_contracts.shacl.graph import CRUX, local_name
from crux_contracts.shacl.node import Node
from crux_contracts.shacl.run import run_shapes
from crux_contracts.shacl.shapes import CONSTRAINTS, Shapes, read_shapes

every_shape_file = pytest.mark.parametrize(
    "shapes_path", sorted(shipped("shapes").glob("*.ttl")), ids=lambda path: path.stem
)


def kinds_of(shapes):
    return {local_name(kind) for kind in shapes.graph.objects(None, SH.targetClass)}


def part_for(shapes, kind):
    """What a run on one kind of node reads of the file. Mutants of a part are quick to build and run."""
    part = Graph(bind_namespaces="none")
    subjects = shapes.targeting(kind)
    for subject in subjects:
        for triple in shapes.graph.triples((subject, None, None)):
            part.add(triple)
            if triple[2] not in subjects and triple[1] != SH.targetClass:
                subjects.append(triple[2])
    # A shape that the rest of the file uses too does not fall out of use when this part lets go of it.
    others = shapes.reachable(set(shapes.graph.subjects(SH.targetClass)) - set(shapes.targeting(kind)))
    part.add((CRUX.Elsewhere, SH.targetClass, CRUX.Elsewhere))
    for shape in set(others) & set(subjects):
        part.add((CRUX.Elsewhere, SH.property if (shape, SH.path, None) in part else SH.node, shape))
    return part


def without(graph, triple):
    """An anonymous shape goes with the triple that held it, as when its lines are deleted."""
    mutant = Graph(bind_namespaces="none")
    mutant += graph
    mutant.remove(triple)
    for orphan in Shapes(graph, "").reachable([triple[2]]) if triple[1] in (SH.property, SH.node) else ():
        if not local_name(orphan) and (None, None, orphan) not in mutant:
            mutant.remove((orphan, None, None))
    return Shapes(mutant, "mutant.ttl")


def is_trusted(shapes, node):
    """Whether a run on this node would go ahead."""
    try:
        shapes.require_readers([node])
        run_shapes(shapes, [node])
    except CannotJudge:
        return False
    return True


def survivors_of(shapes, kind, constraints):
    part = part_for(shapes, kind)
    paths = [part.objects(shape, SH.property / SH.path) for shape in shapes.targeting(kind)]
    node = Node(kind, kind, {local_name(path): None for own in paths for path in own}, lambda _: None)
    assert is_trusted(Shapes(part, shapes.origin), node)
    return {triple for triple in constraints if triple not in part or is_trusted(without(part, triple), node)}


def describe(shapes, triple):
    subject, constraint, value = triple
    graph = shapes.graph
    owner = graph.value(None, SH.property, subject) or subject
    path = graph.value(subject, SH.path) or graph.value(value, SH.path)
    return f"{local_name(owner)} {local_name(path)}: sh:{constraint.removeprefix(str(SH))}"


@every_shape_file
def test_removing_any_constraint_is_noticed(shapes_path):
    shapes = read_shapes(shapes_path)
    unnoticed = {triple for triple in shapes.graph if triple[1] in CONSTRAINTS | {SH.targetClass}}
    assert unnoticed
    for kind in sorted(kinds_of(shapes)):
        unnoticed = survivors_of(shapes, kind, unnoticed)
    survivors = [describe(shapes, triple) for triple in unnoticed]
    assert sorted(survivors) == [], (
        "add a counterexample that each of these alone refuses, or drop it as redundant"
    )


@every_shape_file
def test_the_quotient_is_sound_for_shipped_shapes(shapes_path):
    assert read_shapes(shapes_path).cannot_tell_members_apart([])


@every_shape_file
def test_every_rule_is_in_the_catalogue(shapes_path):
    rules = {str(rule) for rule in read_shapes(shapes_path).graph.objects(None, CRUX.rule)}
    assert rules
    assert rules - set(catalogue()) == set()


def test_a_constraint_with_no_counterexample_of_its_own_is_a_survivor():
    turtle = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix crux: <urn:crux:> .
        crux:Shape sh:targetClass crux:Cell ; crux:refuses ( crux:size ) ;
            sh:property [ sh:path crux:size ; sh:minCount 1 ; sh:minInclusive 1 ; crux:rule "small" ] ."""
    shapes = Shapes(Graph().parse(data=turtle, format="turtle"), "test.ttl")
    constraints = {triple for triple in shapes.graph if triple[1] in CONSTRAINTS}
    assert [triple[1] for triple in survivors_of(shapes, "Cell", constraints)] == [SH.minInclusive]
