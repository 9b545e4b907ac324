"""Take each constraint out of each shipped shape file in turn: the planted nodes must notice."""

import pytest
from rdflib import SH, Graph

from crux_contracts.check.shacl_graph import CRUX, local_name
from crux_contracts.check.shacl_plants import plants_for
from crux_contracts.check.shacl_run import run_shapes
from crux_contracts.check.shacl_shapes import CONSTRAINTS, Shapes, read_shapes
from crux_contracts.errors import CannotJudge
from crux_contracts.resources import shipped
from crux_contracts.rules import catalogue

every_shape_file = pytest.mark.parametrize(
    "shapes_path", sorted(shipped("shapes").glob("*.ttl")), ids=lambda path: path.stem
)


def kinds_of(shapes):
    return {local_name(kind) for kind in shapes.graph.objects(None, SH.targetClass)}


def without(shapes, triple):
    """The shapes less one triple. Those that the triple alone led to go too, as when a line is deleted."""
    graph = Graph(bind_namespaces="none")
    graph += shapes.graph
    graph.remove(triple)
    for orphan in shapes.reachable([triple[2]]):
        if not local_name(orphan) and (None, None, orphan) not in graph:
            graph.remove((orphan, None, None))
    return Shapes(graph, shapes.origin)


def is_noticed(shapes, triple, guards):
    """Only the plants that can reach the triple are run, which keeps hundreds of mutants quick."""
    mutant = without(shapes, triple)
    try:
        near = {(plant.owner, plant.predicate) for plant, reach in guards if triple[0] in reach}
        plants = plants_for(mutant, kinds_of(shapes))
        run_shapes(mutant, [], [plant for plant in plants if (plant.owner, plant.predicate) in near])
    except CannotJudge:
        return True
    return False


def describe(shapes, triple):
    subject, constraint, value = triple
    graph = shapes.graph
    owner = graph.value(None, SH.property, subject) or subject
    path = graph.value(subject, SH.path) or graph.value(value, SH.path)
    return f"{local_name(owner)} {local_name(path)}: sh:{constraint.removeprefix(str(SH))}"


@every_shape_file
def test_every_plant_has_its_outcome(shapes_path):
    shapes = read_shapes(shapes_path)
    plants = plants_for(shapes, kinds_of(shapes))
    assert plants
    assert run_shapes(shapes, [], plants) == []


@every_shape_file
def test_removing_any_constraint_is_noticed(shapes_path):
    shapes = read_shapes(shapes_path)
    plants = plants_for(shapes, kinds_of(shapes))
    run_shapes(shapes, [], plants)
    guards = [(plant, {plant.owner, *shapes.reachable(plant.judges)}) for plant in plants]
    constraints = [triple for triple in shapes.graph if triple[1] in CONSTRAINTS | {SH.targetClass}]
    assert constraints
    survivors = [describe(shapes, triple) for triple in constraints if not is_noticed(shapes, triple, guards)]
    assert sorted(survivors) == [], "plant a node that each of these alone refuses, or drop it as redundant"


@every_shape_file
def test_the_quotient_is_sound_for_shipped_shapes(shapes_path):
    assert read_shapes(shapes_path).cannot_tell_members_apart([])


@every_shape_file
def test_every_rule_is_in_the_catalogue(shapes_path):
    rules = {str(rule) for rule in read_shapes(shapes_path).graph.objects(None, CRUX.rule)}
    assert rules
    assert rules - set(catalogue()) == set()
