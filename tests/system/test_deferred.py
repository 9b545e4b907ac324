import subprocess
import sys

import pytest

from crux_contracts.system.deferred import deferred

SLOW = "a_slow_module"

USES_SPARQL = '''
import crux_contracts.shacl.run
import pyshacl
from rdflib import Graph

shapes = """
@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:shape> sh:targetNode <urn:a> ; sh:sparql [ sh:select "SELECT $this WHERE { $this <urn:bad> true }" ] .
"""
for data in ("<urn:a> <urn:bad> true .", "<urn:a> <urn:bad> false ."):
    graph = Graph().parse(data=data)
    print(pyshacl.validate(graph, shacl_graph=Graph().parse(data=shapes), advanced=True)[0])
'''


@pytest.fixture(autouse=True)
def _slow_module(tmp_path, monkeypatch):
    (tmp_path / f"{SLOW}.py").write_text("class Thing: pass\ndef twice(number): return 2 * number\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop(SLOW, None)


def test_the_module_is_imported_when_a_name_is_first_used():
    with deferred(SLOW):
        from a_slow_module import Thing, twice
    assert SLOW not in sys.modules
    assert twice(number=2) == 4
    assert type(Thing()) is sys.modules[SLOW].Thing
    assert isinstance(Thing(), Thing) and not isinstance(4, Thing)


def test_a_name_can_be_used_inside_the_block():
    with deferred(SLOW):
        from a_slow_module import twice

        assert twice(2) == 4
    assert sys.modules[SLOW].__file__.endswith(".py")


def test_a_module_that_is_already_imported_is_left_alone():
    import a_slow_module

    with deferred(SLOW):
        from a_slow_module import twice
    assert (twice, sys.modules[SLOW]) == (a_slow_module.twice, a_slow_module)


def test_a_program_that_imports_us_can_still_use_sparql_in_pyshacl():
    printed = subprocess.check_output([sys.executable, "-c", USES_SPARQL], text=True)
    assert printed.split() == ["False", "True"]
