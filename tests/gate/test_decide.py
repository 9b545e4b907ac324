"""The rule by which a release passes."""

import json
import random

import pytest

from crux_contracts import api
from crux_contracts.findings import CellResult, Finding, KnownFailure, Report
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.oracles.contains import Contains
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node
from tests.support.project import CELL, PROBE, ProjectDouble, model_file


def cell(name, verdict="GREEN", model="m.gguf", state=None):
    state = state or {"GREEN": "passed", "MISSING": "missing", "STALE": "missing"}.get(verdict, "failed")
    return CellResult(name, state, verdict, "lab", "run", model)


def knowing(*cells):
    return [KnownFailure(cells, "it broke", "https://example.com/1", "2.0", cells)]


@pytest.mark.parametrize("verdict", ["RED", "MISSING", "STALE", "FLAKY", "UNMEASURED", "UNJUDGED", "PURPLE"])
def test_a_cell_that_is_not_green_refuses_with_no_finding(verdict):
    report = Report(cells=[cell("a"), cell("b", verdict)])
    assert (report.verdict, report.exit_code) == ("fail", 1)
    assert [(one.cell, one.severity) for one in report.decided().findings] == [("b", "error")]


@pytest.mark.parametrize("verdict", ["MISSING", "STALE", "FLAKY", "UNMEASURED", "UNJUDGED", "ALL_WRONG"])
def test_only_a_red_cell_can_be_a_known_failure(verdict):
    assert Report(cells=[cell("a"), cell("b", "RED")], known_failures=knowing("b")).verdict == "pass"
    assert Report(cells=[cell("a"), cell("b", verdict)], known_failures=knowing("b")).verdict == "fail"


def test_a_state_and_a_verdict_that_disagree_do_not_pass():
    assert Report(cells=[cell("a", "RED", state="passed")]).verdict == "fail"
    assert Report(cells=[cell("a", "GREEN", state="missing")]).verdict == "fail"


def test_probes_alone_pass_only_where_no_model_is_owed():
    probe = cell("help", model=None)
    assert Report(cells=[probe]).decided().verdict == "pass"
    report = Report(cells=[probe, cell("b", "RED")], known_failures=knowing("b")).decided()
    assert (report.verdict, [one.rule for one in report.findings]) == ("fail", ["nothing-passed"])


def test_a_gate_with_no_cell_refuses():
    assert Report().decided().verdict == "fail"


def test_an_error_refuses_and_a_warning_does_not():
    assert Report([Finding("rule", "text")], [cell("a")]).verdict == "fail"
    assert Report([Finding("rule", "text", severity="warning")], [cell("a")]).verdict == "pass"


def test_the_gate_refuses_even_if_the_shapes_find_nothing(project, monkeypatch):
    project.build({(CELL, "tool"): {"status": 1}})
    project.edit_receipts(lambda lines: [line for line in lines if line["cell"] != PROBE])
    monkeypatch.setattr("crux_contracts.gate.assess.apply_shapes", lambda *_: [])
    report = api.gate(project.root)
    assert (report.verdict, {one.cell for one in report.findings}) == ("fail", {CELL, PROBE})


def test_the_shapes_refuse_a_fresh_cell_with_no_verdict():
    node = Node("ReleaseCell", "a", {"hasReceipt": True, "changed": ()}, lambda _: None)
    assert [one.message for one in apply_shapes("release-readiness.ttl", [node])] == ["a: has no verdict"]


@pytest.mark.parametrize("unknown", [{"owes": "telepathy"}, {"corroboration": "hearsay"}])
def test_the_judge_does_not_pass_what_it_does_not_know(unknown):
    oracle = Contains(type="contains", any=["Jupiter"])
    criteria = Criteria(owes="answer", subject="tool", oracle=oracle, corroboration="oracle")
    seen = {"tool": Observation(status=0, text="It is Jupiter.", output_sha256="0" * 64)}
    assert judge_cell(criteria, seen).verdict == "GREEN"
    with pytest.raises(AssertionError):
        judge_cell(criteria.model_copy(update=unknown), seen)


def test_the_last_line_counts_probes_apart(cli, project):
    last = cli("-C", project.build().root, "gate").stdout.splitlines()[-1]
    assert (
        last == "PASS: no errors; 3 cells owed, 3 passed (2 ran a model, 1 --help probe), 0 failed, 0 missing"
    )


# What follows reads the receipts as plain JSON, and states the rule again without the product's help.

BROKEN = "run/lab/broken.gguf/think-off/planet"
ANSWERS = {CELL, BROKEN}
ON_A_MODEL = ANSWERS | {f"inspect/lab/{name}.gguf/-/-/-/defaults" for name in ("small", "broken")}
OWED = ON_A_MODEL | {PROBE}
SHOWS = "tensor shapes differ"
SUBJECT_EDITS = [
    *({"status": status} for status in (0, 1, 8, -11, None)),
    *({"text": text} for text in ("It is Jupiter.", "Jupiter, I think.", "It is Saturn.", "", None)),
    *({"stderr": text} for text in (SHOWS, f"error: {SHOWS}", "out of memory", None)),
    {"refused": "not installed"},
    {"exceeded": "time"},
    {"exceeded": "output"},
    {"fault": "unparseable"},
    {"finish": "length"},
    {"seconds": 9.0},
    {"device": {"lane": "gpu", "known_by": "report"}},
]


def edit(lines, chance):
    line = chance.choice(lines)
    match chance.randrange(11):
        case 0:
            lines.remove(line)
        case 1:
            lines.append(
                json.loads(json.dumps(line)) | {"attempt": line["attempt"] + chance.choice([0, 1, 1])}
            )
        case 2:
            line["inputs"][chance.choice(["binary", "request", "source", "setup"])] = "f" * 64
        case 3:
            line["cell"] = chance.choice(sorted(OWED))
        case 4:
            line["verdict"] = chance.choice(["GREEN", "RED", "UNJUDGED"])
        case 5:
            line[chance.choice(["host", "version"])] = "other"
        case 6:
            engine = chance.choice(["tool", "llama.cpp"])
            if engine in line["observations"]:
                line["observations"][engine] |= chance.choice([{"status": 1}, {"refused": "absent"}])
        case _:
            line["observations"]["tool"] |= chance.choice(SUBJECT_EDITS)
    # A stored verdict that cannot be checked leaves the observations alone to refuse the release.
    line |= chance.choice([{"criteria": "e" * 64}, {"protocol": "1.0"}, {"protocol": "1.0"}, {}])


def ended_by_itself(seen):
    return not (seen.get("refused") or seen.get("exceeded") or seen.get("fault"))


def is_green(line):
    seen = line["observations"]["tool"]
    if not (ended_by_itself(seen) and seen.get("status") == 0):
        return False
    if line["cell"] not in ANSWERS:
        return True
    other = line["observations"].get("llama.cpp", {})
    return (
        "Jupiter" in (seen.get("text") or "")
        and seen["finish"] == "stop"
        and seen["device"]["lane"] == "cpu"
        and ended_by_itself(other)
        and other.get("status") == 0
    )


def is_known_failure(line):
    seen = line["observations"]["tool"]
    has_failed = ended_by_itself(seen) and seen.get("status") not in (0, None)
    return line["cell"] == BROKEN and has_failed and SHOWS in (seen.get("stderr") or "")


def rule_holds(lines, measured):
    green = set()
    for name in OWED:
        same = ("cell", "inputs", "host", "version")
        fresh = [line for line in lines if all(line[key] == measured[name][key] for key in same)]
        last = max(fresh, key=lambda line: line["attempt"], default=None)
        if last is None or not (is_green(last) or is_known_failure(last)):
            return False
        green |= {name} if is_green(last) else set()
    return bool(green & ON_A_MODEL)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_edit_of_the_receipts_pass_implies_the_rule(tmp_path, seed):
    project = ProjectDouble(tmp_path / "project")
    project.models.append(model_file("broken.gguf"))
    entry = {"cells": BROKEN, "shows": SHOWS, "issue": "https://example.com/1", "until": "2.0"}
    project.contract["known_failures"] = [entry]
    project.build({(BROKEN, "tool"): {"status": 8, "stderr": SHOWS}})
    original = project.receipts_file().read_text().splitlines()
    measured = {line["cell"]: line for line in map(json.loads, original)}
    assert measured.keys() == OWED
    chance, verdicts = random.Random(seed), []
    for _ in range(60):
        lines = [json.loads(line) for line in original]
        for _ in range(chance.randint(1, 3)):
            edit(lines, chance)
        project.edit_receipts(lambda _, lines=lines: lines)
        verdicts.append(api.gate(project.root).verdict)
        assert verdicts[-1] != "pass" or rule_holds(lines, measured), lines
    assert min(verdicts.count("pass"), verdicts.count("fail")) >= 5, "the edits must reach both verdicts"
