"""What the gate says beside a pass, and the doubts on which it refuses."""

import pytest

from tests.support.project import CELL, model_file


def warnings(result):
    return [(one["rule"], one["message"]) for one in result.json["findings"] if one["severity"] == "warning"]


@pytest.mark.parametrize(("commit", "rules"), [("bbbbbbbbb", {"builds-differ"}), ("aaaaaaaaaa", set())])
def test_hosts_must_measure_one_commit_of_a_subject_built_elsewhere(project, judged, commit, rules):
    project.config["subject"]["source"] = "elsewhere"
    project.config["hosts"]["rack"] = {"backend": "cpu"}
    project.commit = "aaaaaaaaa"
    project.build().commit = commit
    project.take_inventory("rack")
    assert judged("gate").rules == rules


def test_a_binary_that_outlived_a_source_change_is_refused(project, judged):
    project.build().put("tool.py", "raise SystemExit(1)\n")
    project.measure()
    [error] = judged("gate").errors
    assert (error["rule"], "changed tool.py" in error["message"]) == ("binary-not-rebuilt", True)
    project.binary = "build 2"
    project.measure()
    assert judged("gate").json["findings"] == []


def test_a_comparator_that_took_no_part_is_named(project, judged):
    project.config["engines"]["ollama"] = {"pin": "b1"}
    project.build({(CELL, "ollama"): {"refused": "not installed"}})
    result = judged("gate")
    [(rule, message)] = warnings(result)
    assert (result.code, rule, "ollama in 1" in message) == (0, "comparator-absent", True)


def test_a_failure_in_a_wider_profile_refuses_until_it_is_a_known_failure(project, judged):
    project.contract["profiles"]["full"] = {**project.profile, "probes": "surface"}
    project.build().measure(
        {("run/lab/-/-/-/-/defaults", "tool"): {"status": 2, "stderr": "no such device"}}, profile="full"
    )
    result = judged("gate")
    assert (result.code, result.json["failed_in_wider_profiles"]) == (1, {"full": 1})
    assert result.rules == {"wider-profile-fails"}
    known = {
        "cells": "run/lab/-/*",
        "shows": "no such device",
        "issue": "https://example.com/1",
        "until": "2.0.0",
    }
    project.contract["known_failures"] = [known]
    project.write()
    assert judged("gate").errors == []


def test_an_empty_profile_name_is_not_the_default(project, judged):
    project.build()
    assert judged("gate", "--profile", "").code == 2


def test_a_cell_whose_only_comparator_is_wrong_passes_with_a_warning(cli, project, judged):
    project.build({(CELL, "llama.cpp"): {"text": "It is Saturn."}})
    result = judged("gate")
    [(rule, message)] = warnings(result)
    assert (result.code, result.json["unconfirmed_cells"]) == (0, 1)
    assert (rule, "Saturn" in message) == ("cell-unconfirmed", True)
    assert "passed cells that no comparator confirmed: 1" in cli("-C", project.root, "gate").stdout


@pytest.mark.parametrize(("differing", "unconfirmed"), [(["ollama"], 0), (["ollama", "llama.cpp"], 1)])
def test_greedy_is_confirmed_by_one_comparator_with_the_same_tokens(project, judged, differing, unconfirmed):
    project.config["engines"]["ollama"] = {"pin": "b1"}
    project.profile["checks"] = ["greedy"]
    cell = "greedy/lab/small.gguf/think-off/planet"
    project.build({(cell, engine): {"ids": [0, 6, 9]} for engine in differing})
    result = judged("gate")
    assert (result.code, result.json["unconfirmed_cells"]) == (0, unconfirmed)
    assert [rule for rule, _ in warnings(result)] == ["cell-unconfirmed"] * unconfirmed


def stored_under_protocol_1_0(project, verdict):
    project.edit_receipts(
        lambda lines: [
            one | {"protocol": "1.0", "verdict": verdict} if one["cell"] == CELL else one for one in lines
        ]
    )


def test_todays_judge_overrules_an_earlier_protocol_and_measuring_again_mends_it(project, judged):
    stored_under_protocol_1_0(project.build({(CELL, "tool"): {"text": "It is Saturn."}}), "GREEN")
    assert [one["rule"] for one in judged("gate").errors] == ["cell-failed"]
    assert judged("validate").code == 0
    assert [rule for rule, _ in warnings(judged("validate"))] == ["verdict-revised"]
    project.measure()
    assert judged("gate").json["findings"] == []


def test_it_can_overrule_a_failure_too(project, judged):
    stored_under_protocol_1_0(project.build(), "RED")
    assert (judged("gate").code, [rule for rule, _ in warnings(judged("gate"))]) == (0, ["verdict-revised"])


def test_a_failure_that_both_judges_see_still_makes_a_cell_flaky(project, judged):
    stored_under_protocol_1_0(project.build({(CELL, "tool"): {"status": 1}}), "RED")
    project.measure(again=[CELL])
    assert judged("gate").rules == {"cell-flaky"}


@pytest.mark.parametrize("recorded_since", [{}, {"side_files": "a" * 64}])
def test_a_receipt_that_lacks_a_newer_identity_is_stale(project, judged, recorded_since):
    project.config["models"] = {"all": {"file": "*"}}
    project.models = [model_file("model.safetensors")]
    project.build().edit_receipts(lambda lines: [line | {"protocol": "1.0"} for line in lines])
    project.models[0] |= recorded_since
    project.take_inventory("lab")
    result = judged("gate")
    assert (result.code, result.rules, warnings(result)) == (1, {"cell-stale"}, [])
