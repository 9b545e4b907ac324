"""A profile that follows the surface: what it newly owes, and what its outputs must show."""

import pytest

from tests.support.project import MODEL, flag, leaf, model_file, sha

BASE = "base:inspect/lab/small.gguf/-/-/-/defaults"
EFFECT = "effect:inspect/lab/small.gguf/-/-/-/--full"


@pytest.fixture
def project(project):
    project.profile["verbs"] = "surface"
    return project


def owed(judged):
    return {cell["id"] for cell in judged("plan").json["cells"]}


def expect(project, **expectation):
    project.contract.setdefault("expectations", []).append({"reason": "by design", **expectation})


def test_a_correct_program_is_green(project, judged):
    project.build()
    result = judged("gate")
    assert (result.code, result.json["findings"]) == (0, [])
    assert {BASE, EFFECT, "run/lab/small.gguf/think-off/-/--prompt/--chat"} < owed(judged)


def add_verb(project):
    project.commands.append(leaf("export"))
    return {"export/lab/-/-/-/-/defaults"}


def add_flag(project):
    project.commands[0]["args"].append(flag("hex"))
    matrix = {f"inspect/lab/small.gguf/-/-/-/{flags}" for flags in ("--hex", "--full+--hex")}
    return {*matrix, "effect:inspect/lab/small.gguf/-/-/-/--hex"}


@pytest.mark.parametrize("grow", [add_verb, add_flag])
def test_a_new_verb_or_flag_is_owed(project, judged, grow):
    new = grow(project.build())
    project.derive().take_inventory("lab")
    assert {one["cell"] for one in judged("gate").errors if one["rule"] == "cell-missing"} == new
    project.measure()
    assert judged("gate").code == 0


@pytest.mark.parametrize("grow", [add_verb, add_flag])
def test_it_is_owed_even_if_derive_is_skipped(project, judged, grow):
    new = grow(project.build())
    project.measure()
    result = judged("gate")
    assert (result.code, result.rules) == (1, {"surface-unrecorded", "cell-underived"})
    assert {one["cell"] for one in result.errors if one["rule"] == "cell-underived"} == new


def test_a_new_model_file_is_owed(project, judged):
    project.build()
    before = owed(judged)
    project.models.append(model_file("other.gguf", arch="qwen3"))
    project.take_inventory("lab")
    result = judged("gate")
    assert result.rules == {"cell-missing"}
    assert {one["cell"] for one in result.errors} == {
        cell.replace("small", "other") for cell in before if "small" in cell
    }


def test_a_new_host_is_owed(project, judged):
    project.build()
    before = owed(judged)
    project.config["hosts"]["rack"] = {"backend": "cuda"}
    project.write()
    result = judged("gate")
    assert result.rules == {"cell-missing", "inventory-missing"}
    assert {one["cell"] for one in result.errors} - {None} == {
        cell.replace("/lab/", "/rack/") for cell in before
    }


def test_a_flag_that_does_nothing_is_refused_unless_that_is_expected(project, judged):
    project.build({(EFFECT, "tool"): {"output_sha256": sha("()")}})
    assert judged("gate").rules == {"effect-absent"}
    expect(project, expect="no-change", argument="--full")
    project.write()
    assert judged("gate").code == 0


def test_a_flag_expected_to_change_nothing_must_not(project, judged):
    expect(project, expect="no-change", argument="--full")
    project.build()
    assert judged("gate").rules == {"effect-unexpected"}


def test_a_base_that_does_not_repeat_voids_the_comparison(project, judged):
    project.build({(BASE, "tool"): {"repeat_sha256": sha("something else")}})
    assert "base-unsteady" in judged("gate").rules


def test_a_seed_that_is_ignored_is_refused(project, judged):
    cell = "sampling:run/lab/small.gguf/think-off/-/--prompt/--temperature=0.8+--seed=2#seed-b"
    project.build({(cell, "tool"): {"text": "A reply: seed-a"}})
    assert judged("gate").rules == {"sampling-broken"}


def test_a_verb_without_a_seed_must_be_declared(project, judged):
    project.commands[2]["args"].pop()
    project.build()
    assert judged("gate").rules == {"sampling-control-lacking"}
    expect(project, expect="no-seed", verbs=["run"])
    project.write()
    assert judged("gate").code == 0


def test_a_verb_with_a_seed_cannot_be_declared_without(project, judged):
    expect(project, expect="no-seed", verbs=["run"])
    project.build()
    assert judged("gate").rules == {"expectation-untrue"}


def test_an_expected_refusal_must_have_its_status(project, judged):
    expect(project, expect="refused", argument="--full", status=9)
    project.build()
    assert judged("gate").code == 0
    project.binary = "build 2"
    project.measure({(EFFECT, "tool"): {"status": 0}})
    assert [one["cell"] for one in judged("gate").errors if one["rule"] == "cell-failed"] == [EFFECT]


def test_an_expectation_must_name_a_real_argument(project, judged):
    expect(project, expect="no-change", argument="--ful", verbs=["inspect"])
    project.build()
    [error] = judged("gate").errors
    assert (error["rule"], "did you mean `--full`" in error["message"]) == ("name-unknown", True)


def jobs_by_id(project):
    return {one.cell.id: one.job for one in project.results().plan.cells}


def test_backend_flags_are_held_to_the_lane_that_they_select(project):
    project.commands[2]["args"] += [flag("gpu", conflicts_with=["no-gpu"]), flag("no-gpu")]
    project.config["hosts"]["rack"] = {"backend": "cuda"}
    expect(project, expect="backend", argument="--gpu", backend="gpu")
    expect(project, expect="backend", argument="--no-gpu", backend="cpu")
    jobs = jobs_by_id(project.build())
    shunning = jobs["effect:run/rack/small.gguf/think-off/-/--prompt/--no-gpu"]
    assert (shunning.criteria.lane, shunning.request.expose_gpus) == ("cpu", True)
    impossible = jobs["effect:run/lab/small.gguf/think-off/-/--prompt/--gpu"]
    assert (impossible.criteria.owes, impossible.criteria.status) == ("exit", None)
    assert impossible.request.arguments == ["run", "{model}", "--prompt={prompt}", "--gpu"]


def test_a_flag_that_prints_and_exits_owes_no_answer(project):
    project.commands.append(leaf("serve", MODEL, flag("list-devices"), generates=True))
    expect(project, expect="exits", argument="--list-devices")
    job = jobs_by_id(project.build())["serve/lab/small.gguf/think-off/-/-/--list-devices"]
    assert (job.criteria.owes, job.request.arguments) == ("exit", ["serve", "{model}", "--list-devices"])


def test_a_thinking_flag_overrides_the_cell(project):
    project.models = [model_file("small.gguf", thinking_modes=["off", "on"])]
    expect(project, expect="thinking", argument="--chat", thinking="on")
    job = jobs_by_id(project.build())["run/lab/small.gguf/think-off/-/--prompt/--chat"]
    assert (job.request.thinking, job.criteria.thinking) == ("on", True)


@pytest.mark.parametrize(
    ("cell", "seen"),
    [
        (BASE, {"repeat_sha256": sha("something else")}),
        (
            "sampling:run/lab/small.gguf/think-off/-/--prompt/--temperature=0.8+--seed=1#seed-a-again",
            {"text": "Another reply."},
        ),
    ],
)
def test_a_lucky_retry_does_not_undo_output_that_did_not_repeat(project, judged, cell, seen):
    project.build({(cell, "tool"): seen}).measure(again=[cell])
    assert ("cell-flaky", cell) in [(one["rule"], one["cell"]) for one in judged("gate").errors]


@pytest.mark.parametrize(
    "stderr",
    [
        "thread 'main' panicked at src/run.rs:4:5:\nindex out of bounds",
        "Traceback (most recent call last):\n  x",
    ],
)
def test_a_crash_is_no_refusal(project, judged, stderr):
    expect(project, expect="refused", argument="--full", status=1)
    project.build({(EFFECT, "tool"): {"stderr": stderr}})
    assert "cell-failed" in judged("gate").rules


@pytest.mark.parametrize("reply", ["", "the name of " * 12])
def test_a_degenerate_sample_is_no_output(project, judged, reply):
    cell = "sampling:run/lab/small.gguf/think-off/-/--prompt/--temperature=0.8+--seed=2#seed-b"
    project.build({(cell, "tool"): {"text": reply}})
    assert [one["cell"] for one in judged("gate").errors if one["rule"] == "cell-failed"] == [cell]
