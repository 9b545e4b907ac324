import json
import shutil
import subprocess

import pytest

from crux_contracts.digest import digest_file
from crux_contracts.system.sandbox import run_tests
from tests.support.measuring import Lab, prompt, tiny_gguf
from tests.support.needs import need

CAPITAL = "run/lab/a.gguf/think-off/capital"


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    return Lab(tmp_path, monkeypatch, cli)


def test_a_first_run_measures_controls_first_with_one_engine_loaded_at_a_time(lab):
    result = lab.measure()
    assert (result.code, result.json["measured"]) == (0, 4)
    assert [call for call in lab.calls() if "version" not in call] == [
        f"{engine} {step}"
        for topic in ("France", "planet")
        for model in ("a.gguf", "b.gguf")
        for engine in ("theirs", "ours")
        for step in (f"run {model} {topic}", "release")
    ]
    assert f"[1/4] GREEN     {CAPITAL}" in result.stderr
    assert lab.run("gate").code == 0
    assert lab.receipts()[0]["inputs"]["binary"] == digest_file(lab.folder / "ours.json")


def test_with_nothing_to_do_no_engine_starts_and_no_byte_changes(lab):
    lab.measure()
    before = {file: file.stat().st_mtime_ns for file in lab.root.rglob("*") if file.is_file()}
    result = lab.measure()
    assert (result.code, result.json["measured"], lab.calls()) == (0, 0, [])
    assert before == {file: file.stat().st_mtime_ns for file in lab.root.rglob("*") if file.is_file()}


def test_a_new_release_runs_only_the_subject_and_carries_the_raw_output_over(lab):
    lab.build("theirs", version="theirs 7.1", fields={"stderr": "log line\n" * 1000})
    lab.measure()
    lab.build("ours", version="ours 1.1.0")
    lab.config["subject"]["version"] = "1.1.0"
    lab.save()
    result = lab.measure()
    assert (result.json["measured"], result.json["reused"], lab.calls("theirs")) == (4, 4, [])
    shutil.rmtree(lab.file.parent)
    assert lab.run("gate").code == 0
    seen = lab.receipts()[0]["observations"]["theirs"]
    assert len(seen["stderr"]) < 2100
    assert (lab.root / "evidence/receipts/1.1.0/blobs" / seen["raw"]).read_text().count("log line") == 1000


@pytest.mark.parametrize(
    ("change", "asked_again"),
    [
        (lambda lab: lab.build("theirs", version="theirs 7.1", rebuilt=True), 4),
        (lambda lab: lab.config["engines"]["theirs"].update(threads=2), 4),
        (lambda lab: lab.config["engines"]["theirs"].update(pin="theirs 7"), 4),
        (lambda lab: lab.prompts[0].update(max_tokens=9), 2),
        (lambda lab: (lab.models / "b.gguf").write_bytes(tiny_gguf("new")), 2),
        (lambda lab: lab.prompts[0]["oracle"].update(any=["Jupiter", "Jove"]), 0),
    ],
)
def test_a_comparator_is_asked_again_exactly_when_its_answer_could_differ(lab, change, asked_again):
    lab.measure()
    lab.build("ours", version="ours 1.0.0", rebuilt=True)
    change(lab)
    lab.save()
    assert lab.measure().code == 0
    assert len(lab.calls("theirs run")) == asked_again


def test_cells_that_ask_the_same_share_one_comparator_observation(lab):
    lab.prompts.append(lab.prompts[0] | {"id": "twin"})
    lab.save()
    assert lab.measure().json["measured"] == 6
    assert (len(lab.calls("theirs run")), len(lab.calls("ours run"))) == (4, 6)


def test_a_changed_model_makes_only_its_own_cells_due(lab):
    lab.measure()
    (lab.models / "b.gguf").write_bytes(tiny_gguf("new"))
    assert lab.measure().json["measured"] == 2
    assert [receipt["attempt"] for receipt in lab.receipts()] == [1, 1, 1, 1, 2, 2]


def test_a_comparator_off_its_pin_is_refused_and_tried_again_later(lab):
    lab.mood("theirs", version="theirs 8.0")
    result = lab.measure()
    assert (result.code, result.rules, lab.calls("theirs run")) == (1, {"measurement-incomplete"}, [])
    assert "its version is `theirs 8.0`, and its pin is `7.1`" in result.errors[0]["message"]
    lab.mood("theirs")
    assert (lab.measure().code, lab.run("gate").code) == (0, 0)


@pytest.mark.parametrize(
    "mood",
    [{"refuse": "no weights"}, {"bug": "x"}, {"fields": {"status": 1}}, {"answers": {"France": "!" * 20}}],
)
def test_a_comparator_that_left_a_cell_undecided_is_asked_again(lab, mood):
    lab.mood("theirs", **mood)
    assert lab.measure("--cell", CAPITAL).rules == {"measurement-incomplete"}
    lab.mood("theirs")
    assert lab.measure("--cell", CAPITAL).json["counts"]["cells_passed"] == 1


def test_an_absent_comparator_gets_a_refusal_and_never_a_gap(lab):
    (lab.folder / "theirs.json").unlink()
    assert lab.measure().code == 1
    assert lab.receipts()[0]["observations"]["theirs"] == {"pin": "7.1", "refused": "theirs is not installed"}


def test_a_comparator_that_cannot_do_the_job_is_not_started_for_its_version_again(lab):
    lab.config["engines"]["third"] = {"adapter": "double", "pin": "3"}
    lab.build("third", version="third 3", refuse="the model has no source")
    lab.save()
    assert lab.measure().code == 0
    lab.build("ours", version="ours 1.0.0", rebuilt=True)
    assert (lab.measure().json["measured"], lab.calls("th")) == (4, [])


def test_a_wrong_answer_is_a_measurement_and_a_later_right_one_is_flaky(lab):
    lab.mood("ours", answers={"France": "Lyon."})
    result = lab.measure()
    assert result.code == 0
    assert [(one["rule"], one["severity"]) for one in result.json["findings"]] == [
        ("measured-failure", "warning")
    ] * 2
    lab.mood("ours")
    assert lab.measure().json["measured"] == 0
    assert "FLAKY" in lab.measure("--again").stdout
    assert len(lab.calls("theirs run")) == 4
    assert lab.run("gate").code == 1


@pytest.mark.parametrize(
    "fields", [{"exceeded": "time", "status": -9}, {"status": 1, "stderr": "write: No space left on device"}]
)
def test_what_was_not_the_subjects_fault_is_retried_and_leaves_no_flake(lab, fields):
    lab.mood("ours", fields=fields)
    assert lab.measure().rules == {"measurement-incomplete"}
    lab.mood("ours")
    assert (lab.measure().code, lab.calls("theirs"), lab.run("gate").code) == (0, [], 0)


def test_an_interrupt_loses_no_comparator_observation(lab):
    lab.mood("ours", interrupt="planet")
    assert lab.measure().code == 130
    assert lab.calls()[-1] == "ours release"
    lab.mood("ours")
    assert lab.measure().json["measured"] == 2
    assert lab.calls("theirs run") == ["theirs run b.gguf planet"]


def test_a_binary_rebuilt_during_the_run_stops_it_without_a_false_receipt(lab):
    lab.mood("ours", overwrite=str(lab.folder / "ours.json"))
    result = lab.measure()
    assert (result.code, lab.receipts()) == (2, [])
    assert "ours is not what it was when this run began" in result.stderr


@pytest.mark.parametrize(
    ("flags", "cells"),
    [
        (["--model", "a.gguf"], 2),
        (["--model", "all"], 4),
        (["--model", "b*", "--model", "a.gguf"], 4),
        (["--verb", "run", "--host", "lab"], 4),
        (["--cell", CAPITAL], 1),
        (["--cell", "*/planet", "--model", "b.gguf"], 1),
    ],
)
def test_narrowing(lab, flags, cells):
    assert lab.measure(*flags).code == 0
    assert len(lab.receipts()) == cells


def test_a_model_is_named_by_the_start_of_its_digest(lab):
    lab.measure("--model", digest_file(lab.models / "b.gguf")[:12].upper())
    assert [receipt["cell"].split("/")[2] for receipt in lab.receipts()] == ["b.gguf"] * 2


@pytest.mark.parametrize(
    "flags",
    [
        ["--host", "lap"],
        ["--model", "a.gguf", "--model", "c.gguf"],
        ["--verb", "ru"],
        ["--cell", CAPITAL, "--model", "b.gguf"],
        ["--profile", "none"],
        ["--shard", "0/2"],
        ["--shard", "3/2"],
        ["--worker-wait", "3"],
    ],
)
def test_a_narrowing_that_matches_nothing_cannot_be_judged(lab, flags):
    assert (lab.measure(*flags).code, lab.receipts()) == (2, [])


def test_several_hosts_need_one_named(lab):
    lab.config["hosts"]["other"] = {"backend": "cpu"}
    lab.save()
    assert lab.measure().code == 2
    assert lab.measure("--host", "other").code == 0
    assert {receipt["host"] for receipt in lab.receipts()} == {"other"}


def test_shards_measured_apart_combine_by_copying(lab, tmp_path, cli):
    copies = [shutil.copytree(lab.root, tmp_path / f"shard-{number}") for number in (1, 2, 3)]
    for number, copy in enumerate(copies, 1):
        result = cli("-C", copy, "measure", "--shard", f"{number}/3", "--format", "json")
        assert (result.code, result.json["measured"]) == (0, 2 * (number < 3))
        for file in (one for one in copy.rglob("*") if one.is_file()):
            target = lab.root / file.relative_to(copy)
            assert not target.exists() or target.read_bytes() == file.read_bytes()
        shutil.copytree(copy, lab.root, dirs_exist_ok=True)
    assert sorted(file.name for file in lab.file.parent.iterdir()) == ["lab.1of3.jsonl", "lab.2of3.jsonl"]
    assert lab.run("gate").code == 0
    lab.measure("--again")
    assert ({receipt["attempt"] for receipt in lab.receipts()}, lab.run("gate").code) == ({1, 2}, 0)


def test_receipts_can_go_to_a_folder_outside(lab, tmp_path):
    outside = tmp_path / "artifact"
    assert lab.measure("--receipts", outside).code == 0
    assert not (lab.root / "evidence/hosts").exists()
    assert (lab.run("gate").code, lab.run("gate", "--receipts", outside).code) == (1, 0)
    assert lab.measure("--receipts", outside).json["measured"] == 0


def test_a_cut_last_line_is_repaired_and_its_cell_measured_again(lab):
    lab.measure()
    lab.file.write_bytes(lab.file.read_bytes()[:-40])
    assert lab.measure().json["measured"] == 1
    assert lab.run("gate").json["findings"] == []


def test_two_runs_at_once_number_every_attempt_once(lab):
    lab.mood("ours", sleep=0.05)
    runs = [subprocess.Popen(lab.command_line("measure", "--again")) for _ in "12"]
    assert [run.wait() for run in runs] == [0, 0]
    assert sorted(receipt["attempt"] for receipt in lab.receipts()) == [1] * 4 + [2] * 4
    assert lab.run("gate").code == 0


def test_no_secret_and_no_machine_path_is_stored(lab, monkeypatch, tmp_path):
    monkeypatch.setenv("CRUX_OURS_KEY", "letmein")
    noise = f"key letmein, model {lab.models}/a.gguf, log /home/ada/x.log, config {lab.root}/crux.yaml\n"
    lab.mood("ours", fields={"stderr": noise * 100}, answers={"France": "Paris. letmein"})
    assert lab.measure().code == 0
    stored = "".join(file.read_text() for file in (lab.root / "evidence").rglob("*") if file.is_file())
    assert [word for word in ("letmein", str(tmp_path), "/ada", "crux-work") if word in stored] == []
    assert lab.receipts()[0]["observations"]["ours"]["command"] == [
        "{prefix}/ours.json",
        "{model}",
        "{scratch}/out",
    ]


def test_a_forgotten_models_folder_does_not_empty_the_inventory(lab, monkeypatch):
    lab.measure()
    monkeypatch.delenv("CRUX_MODELS")
    result = lab.measure()
    assert (result.code, lab.run("gate").code) == (2, 0)
    assert lab.measure("--models", lab.models).code == 0


def test_a_file_that_no_selector_takes_is_still_listed(lab):
    (lab.models / "other.apr").write_bytes(b"APR")
    lab.measure()
    inventory = json.loads((lab.root / "evidence/hosts/lab.json").read_text())
    assert [model["file"] for model in inventory["models"]] == ["a.gguf", "b.gguf", "other.apr"]


def test_a_mistake_in_the_contract_is_reported_before_anything_runs(lab):
    lab.prompts[0]["max_token"] = 3
    lab.save()
    assert (lab.measure().rules, lab.calls("ours run")) == ({"key-unknown"}, [])


def test_a_selector_that_takes_nothing_is_no_success(lab):
    lab.config["models"]["all"]["quant"] = "Q4K"
    lab.save()
    assert lab.measure().rules == {"selector-empty"}


def test_greedy_gives_the_cosine_where_the_ids_part_and_keeps_the_comparators_logits(lab):
    lab.profile["checks"] = ["greedy"]
    lab.save()
    lab.build("theirs", version="7.1", fields={"ids": [5, 6, 7]}, logits=[2.0, 1.0, 0.0])
    cell = "greedy/lab/a.gguf/think-off/capital"
    for logits, cosine, asked in (([2.0, 0.0, 1.0], 0.5, ["theirs logits 2"]), ([0.0, 2.0, 1.0], -0.5, [])):
        lab.build("ours", version="1.0.0", fields={"ids": [5, 6, 9]}, logits=logits)
        assert lab.measure("--cell", cell).code == 0
        assert lab.receipts()[-1]["observations"]["theirs"]["divergence_cosine"] == pytest.approx(cosine)
        assert lab.calls("theirs logits") == asked
    assert lab.calls("theirs") == []


def test_code_is_tested_in_the_sandbox_and_so_is_the_negative(lab):
    need(
        run_tests("def f(): pass", "f", "f()", 10).outcome == "passed", "sandbox", "there is no sandbox here"
    )
    oracle = {"type": "code_tests", "entry": "add", "tests": "assert add(2, 3) == 5"}
    negative = "```python\ndef add(a, b):\n    return a - b\n```"
    lab.prompts = [
        prompt("add", "Write add.", "", verbs=["code"], oracle=oracle, control=True, negative=negative)
    ]
    lab.profile["verbs"] = ["code"]
    lab.save()
    assert (lab.measure().code, lab.run("gate").code) == (0, 0)
    seen = lab.receipts()[0]["observations"]
    assert [seen[name]["tests"]["outcome"] for name in seen] == ["passed", "passed"]
    assert seen["ours"]["negative_tests"]["outcome"] == "tests_failed"
