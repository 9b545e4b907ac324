import os
import sys

import pytest

from crux_contracts.engines.protocol import Unavailable
from tests.support.engine_doubles import program_double
from tests.support.engines import SOURCES, Driven

SCRIPT = """
if sys.argv[1] == "probe":
    print("double 1.0"); sys.exit()
options = dict(zip(sys.argv[2::2], sys.argv[3::2]))
def kept(content):
    path = os.environ["CRUX_WORK"] + "/out"
    open(path, "w").write(content if isinstance(content, str) else json.dumps(content))
    return path
def row(**fields):
    print(json.dumps({"refused": None, "rc": 0} | fields), file=open(os.environ["CRUX_MANIFEST"], "a"))
"""
ENTRY_POINT = """
from crux_contracts.model.observation import Observation
class Double:
    def __init__(self, setup): self.name = setup.name
    def version(self): raise KeyError("oops")
    def observe(self, request, bench): return request.stream and Observation(status=0, text=self.name)
    def release(self): pass
"""


def script(folder, body, name="mine", **settings):
    program_double(folder / f"scripts/crux_engine_{name}.py", SCRIPT + body)
    (folder / "m.gguf").write_bytes(b"weights")
    settings |= {"adapter": "script", "environ": {"PATH": os.defpath}}
    return Driven(name, folder, model=folder / "m.gguf", source=SOURCES["135m"], **settings)


def test_a_script_is_probed_and_asked_as_upstream_does(tmp_path):
    body = "row(stdout=kept({'text': json.dumps(options), 'reported': {'device': 'cuda:0 L4'}}))"
    plugin = script(tmp_path, body, "vllm", family="bf16")
    assert plugin.engine.version() == "double 1.0"
    assert plugin.engine.programs() == [tmp_path / "scripts/crux_engine_vllm.py"]
    seen = plugin.ask("serve", "?", stream=True, lane="gpu", max_tokens=9)
    for option in ('verb": "serve stream', 'backend": "gpu', 'max-tokens": "9', 'source-revision": "12fd'):
        assert f'"--{option}' in seen.text
    assert (seen.status, seen.device.lane, seen.device.known_by) == (0, "gpu", "report")


@pytest.mark.parametrize(
    ("action", "body", "field", "value"),
    [
        ("tok", "row(ids=kept({'tokens': [0, 5]}))", "ids", [0, 5]),
        ("tok", "row(ids=kept({'tokens': [True]}))", "fault", "unparseable"),
        ("tmpl", "row(rendered=kept('<s>?\\r\\n'))", "rendered", "<s>?\r\n"),
        ("greedy", "row(tokens=kept({'generated_ids': [7]}))", "ids", [7]),
        ("chat", "row(stdout=kept({'text': 'b', 'turns': ['a', 'b']}))", "turns", ["a", "b"]),
        ("run", "row(stdout=kept({'text': 'a', 'protocol_fault': 'http_500'}))", "fault", "http_500"),
        ("run", "row(stdout=kept({'reported': {'finish_reason': 'eos'}}))", "finish_reason", "eos"),
        ("run", "row(stdout=kept({'text': 4}))", "fault", "unparseable"),
        ("run", "row(stdout=kept({'text': 'a'}), rc=14)", "status", 14),
        ("run", "row(stdout=kept({'text': 'a'}), rc=None)", "status", None),
        ("run", "row(stdout=kept({'text': 'a'})); sys.exit(2)", "status", 2),
        ("tmpl", "row(rendered=options['--model'])", "rendered", None),
    ],
)
def test_what_a_row_gives(tmp_path, action, body, field, value):
    assert getattr(script(tmp_path, body).ask(action, "?"), field) == value


def test_a_gpu_that_a_script_reports_on_the_cpu_lane_outweighs_hiding(tmp_path):
    body = "row(stdout=kept({'text': 'a', 'reported': {'device': 'cuda:0'}}))"
    assert script(tmp_path, body).ask("run", "?").device.lane == "gpu"


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("pass", "one JSON row"),
        ("row(); row()", "one JSON row"),
        ("row(refused='no vllm')", "no vllm"),
    ],
)
def test_a_script_that_gives_no_answer_is_refused(tmp_path, body, why):
    assert why in script(tmp_path, body).refusal("run", "?")


def test_an_entry_point_is_an_engine_whose_faults_refuse_the_cell(tmp_path, monkeypatch):
    (tmp_path / "engine_double.py").write_text(ENTRY_POINT)
    (tmp_path / "double-1.dist-info").mkdir()
    (tmp_path / "double-1.dist-info/METADATA").write_text("Name: double\nVersion: 1\n")
    (tmp_path / "double-1.dist-info/entry_points.txt").write_text(
        "[crux_contracts.engines]\ndouble = engine_double:Double\nbroken = engine_double:Absent\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "engine_double", raising=False)
    plugin = Driven("double", tmp_path)
    assert plugin.ask("serve", "?", stream=True).text == "double"
    assert "the plug-in double failed" in plugin.refusal("serve", "?")
    with pytest.raises(Unavailable, match="oops"):
        plugin.engine.version()
    with pytest.raises(Unavailable, match="broken did not load"):
        Driven("broken", tmp_path)
