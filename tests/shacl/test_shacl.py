import pytest
from rdflib import Graph

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Location
from crux_contracts.shacl.apply import Alike, apply_own_shapes, apply_shapes, shacl_settings
from crux_contracts.shacl.node import Node

PREFIXES = "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix crux: <urn:crux:> .\n"
MISSING = '[ sh:path crux:row ; sh:minCount 1 ; crux:rule "missing" ; sh:message "has no row" ] ,'
FRESH = '[ sh:path crux:fresh ; sh:hasValue true ; sh:message "it is stale" ] ,'
SHAPES = f"""
crux:CellShape a sh:NodeShape ; sh:targetClass crux:Cell ;
    sh:property {MISSING}
        [ sh:path crux:row ; sh:node crux:RowShape ; crux:rule "failed" ; sh:message "its row fails" ] ,
        [ sh:path crux:stray ; sh:maxCount 0 ; crux:rule "stray" ; sh:message "has strays" ;
          sh:severity sh:Warning ] ;
    crux:refuses ( crux:row ) , ( crux:row [] ) , ( crux:stray "x" ) .
crux:RowShape a sh:NodeShape ;
    sh:property {FRESH}
        [ sh:path crux:cosine ; sh:minInclusive 0.98 ; sh:maxInclusive 1e0 ; sh:message "it is far off" ] ;
    crux:refuses ( crux:fresh false ) , ( crux:cosine 0.97 ) , ( crux:cosine 1.5 ) .
"""
GOOD = {"fresh": True, "cosine": 0.98}


def cell(name="c", notes=None, kind="Cell", **facts):
    return Node(kind, name, facts, lambda predicate: Location(f"{name}/{predicate}"), name, notes, "mend it")


@pytest.fixture
def judge(tmp_path):
    def run(*nodes, turtle=SHAPES, quotient=True):
        (tmp_path / "test.ttl").write_text(PREFIXES + turtle)
        with shacl_settings(folder=tmp_path, quotient=quotient):
            return apply_shapes("test.ttl", nodes)

    return run


def own(turtle, *nodes):
    graph = Graph().parse(data=PREFIXES + "[] sh:targetClass crux:Cell ; " + turtle + " .", format="turtle")
    return apply_own_shapes(graph, nodes, rule="own", origin="own.ttl")


def test_each_member_of_a_class_gets_its_own_finding(judge):
    first, second = judge(cell("a", row=None), cell("b", row=GOOD), cell("c", row=None))
    assert (first.rule, first.message, first.cell) == ("missing", "a: has no row", "a")
    assert (second.message, second.location, second.hint) == ("c: has no row", Location("c/row"), "mend it")
    assert first.cause == second.cause == "has no row"


def test_failing_rows_are_one_finding_with_every_reason(judge):
    rows = ({"fresh": False, "cosine": 1.0}, {"fresh": False, "cosine": 0.5})
    [finding] = judge(cell(row=rows, notes={"cosine": "0.5"}))
    assert finding.message == "c: its row fails: it is far off (0.5); it is stale"
    assert finding.cause == "its row fails: it is far off; it is stale"


def test_forbidden_values_are_one_finding_that_lists_five(judge):
    [finding] = judge(cell(row=GOOD, stray=tuple("gfedcba")))
    assert finding.message == "c: has strays: a, b, c, d, e and 2 more"
    assert (finding.cause, finding.severity) == ("has strays", "warning")


@pytest.mark.parametrize("fresh", [1, 1.0, "true", None])
def test_only_true_is_true(judge, fresh):
    findings = judge(cell("a", row=GOOD), cell("b", row={**GOOD, "fresh": fresh}))
    assert [finding.cell for finding in findings] == ["b"]


@pytest.mark.parametrize("cosine", [float("nan"), float("inf"), 0.9799999999, True, "1"])
def test_what_is_no_number_in_range_fails(judge, cosine):
    assert [finding.rule for finding in judge(cell(row={**GOOD, "cosine": cosine}))] == ["failed"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (MISSING, ""),
        (FRESH, ""),
        ("sh:minCount", "sh:mincount"),
        ("sh:targetClass crux:Cell", "sh:targetClass crux:Cel"),
        ("sh:node crux:RowShape", "sh:node crux:RowShap"),
        ("sh:targetClass crux:Cell", "sh:targetClass crux:Cell ; sh:deactivated true"),
        ("crux:RowShape a sh:NodeShape", "crux:RowShape a sh:NodeShape ; sh:deactivated true"),
        ("0.98", "0.9"),
        ("sh:minCount 1", 'sh:minCount "one"'),
        ("crux:refuses", "crux:comment"),
        ("crux:CellShape a", "crux:CellShape"),
        (SHAPES, ""),
    ],
)
def test_a_damaged_shape_file_judges_nothing(judge, old, new):
    with pytest.raises(CannotJudge, match=r"shapes/test\.ttl"):
        judge(cell(row=GOOD), turtle=SHAPES.replace(old, new))


@pytest.mark.parametrize(
    ("node", "named"),
    [
        (cell(kind="Host"), "crux:Host"),
        (cell(row=GOOD, extra=None), "crux:extra"),
        (cell(row={**GOOD, "stray": "x"}), "crux:stray"),
    ],
)
def test_a_fact_that_no_shape_reads_judges_nothing(judge, node, named):
    with pytest.raises(CannotJudge, match=named):
        judge(node)


def test_own_shapes_need_no_counterexamples_rules_or_messages():
    [finding] = own('sh:property [ sh:path crux:host ; sh:in ( "a" ) ]', cell(host="b", unread=1))
    assert (finding.rule, finding.message) == ("own", "c: host breaks sh:in: b")


def test_a_shape_that_looks_across_nodes_sees_the_whole_graph():
    unique = "sh:property [ sh:path ( crux:host [ sh:inversePath crux:host ] ) ; sh:maxCount 1 ]"
    findings = own(unique, cell("a", host="x"), cell("b", host="x"), cell("c", host="y"))
    assert [finding.cell for finding in findings] == ["a", "b"]


def test_a_shape_that_reads_an_iri_sees_the_whole_graph():
    findings = own(
        'sh:property [ sh:path crux:row ; sh:pattern ":1$" ]', cell("a", row={}), cell("b", row={})
    )
    assert [finding.cell for finding in findings] == ["b"]


def test_sparql_is_not_run():
    with pytest.raises(CannotJudge, match="only SHACL Core"):
        own('sh:sparql [ sh:select "SELECT $this WHERE {}" ]', cell())


@pytest.mark.parametrize("quotient", [True, False])
def test_like_nodes_are_judged_as_if_each_were_listed(judge, quotient):
    good, bad = [cell(name, row=GOOD) for name in "ab"], [cell(name, row=None) for name in "cd"]
    groups = [Alike("Cell", nodes[0].facts, nodes.copy) for nodes in (good, bad)]
    assert judge(*groups, quotient=quotient) == judge(*good, *bad) != []
