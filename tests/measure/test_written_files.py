"""A verb that exits 0 and leaves its output missing or cut short, on a test double."""

import json
import os
import shutil
import sys

import pytest

from crux_contracts.system.network import find_isolation
from tests.support.measuring import Lab
from tests.support.needs import need
from tests.support.small_surface import MODEL, flag, surface, verb

PROGRAM = """
import os, sys
if sys.argv[1] in ("--version", "surface"):
    sys.exit(print("apr 1.2.0" if sys.argv[1] == "--version" else {surface!r}))
given = dict(word[2:].partition("=")[::2] for word in sys.argv[2:])
model, output = open(given["model"], "rb").read(), given["output"]
def write(path, content):
    open(path, "wb").write(content)
if "dry-run" not in given:
    {work}
print("done", "dry-run" in given)
"""
OUTPUT = {"id": "output", "long": "output", "role": "other", "value_type": "path", "required": True}


@pytest.fixture
def gate(tmp_path, monkeypatch, cli):
    need(find_isolation(os.environ["PATH"]), "sandbox", "neither bwrap nor unshare works here")
    lab = Lab(tmp_path, monkeypatch, cli)

    def run(work, verbs=("quantize",), **subject):
        tree = surface(verb("quantize", MODEL, OUTPUT | {"takes_value": True}, flag("dry-run"))) | {
            "global_args": []
        }
        (lab.folder / "apr.py").write_text(PROGRAM.format(surface=json.dumps(tree), work=work))
        command = [sys.executable, "-S", str(lab.folder / "apr.py")]
        lab.config["subject"] = {
            "name": "apr",
            "adapter": "command",
            "command": command,
            "surface": ["surface"],
        }
        lab.config["subject"] |= {"source": "elsewhere", **subject}
        lab.config |= {"engines": {}, "models": {"a": {"file": "a.gguf"}}}
        lab.profile = {"verbs": verbs, "corroboration": "oracle"}
        lab.save()
        shutil.rmtree(lab.root / "evidence", ignore_errors=True)
        assert lab.run("derive").code == 0
        lab.measure()
        return lab.run("gate")

    run.lab = lab
    return run


@pytest.mark.parametrize(
    "work",
    [
        "write(output, model)",
        "write(output, b'another format')",
        "write(output + '.gguf', model)",
        "write(output + '.tar.gz', b'1')",
        "write(output + '-00001-of-00001.gguf', model)",
        "os.mkdir(output); write(output + '/weights', b'1'); write(output + '/.lock', b'')",
    ],
)
def test_a_verb_that_writes_its_output_passes(gate, work):
    assert gate(work).code == 0


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ("pass", "wrote nothing at {scratch}/output"),
        ("write(output, b'')", "wrote nothing at {scratch}/output"),
        ("os.mkdir(output)", "wrote nothing at {scratch}/output"),
        ("write(output, model[:10])", "output: its header is cut short"),
        ("write(output, model); write(output + '2.gguf', b'GG')", "output2.gguf: it does not start"),
        ("write(output + '-00001-of-00002.gguf', model)", "output-00002-of-00002.gguf is missing"),
        ("write(output, model); write(given['model'], model[:40])", "a.gguf: its header is cut short"),
    ],
)
def test_one_that_does_not_is_red(gate, work, said):
    result = gate(work)
    assert (result.code, result.rules, said in result.errors[0]["message"]) == (1, {"cell-failed"}, True)


def test_a_declared_output_is_owed_and_a_log_beside_it_is_not_it(gate):
    arguments = {"quantize": ["--output={scratch}/q.gguf", "--log={scratch}/unused.txt"]}
    assert gate("write(output, model)", arguments=arguments).code == 0
    assert gate("write(output[:-4] + 'log', b'ok')", arguments=arguments).rules == {"cell-failed"}


def test_a_flag_may_mean_that_nothing_is_written(gate):
    assert gate("write(output, model)", verbs="surface").code == 0


def test_the_report_says_how_little_such_a_cell_shows(gate, cli):
    gate("write(output, model)")
    [cell] = gate.lab.run("plan").json["cells"]
    shown = " ".join(cli("-C", gate.lab.root, "explain", cell["id"]).stdout.split())
    assert "and not that what it prints or writes is right" in shown
