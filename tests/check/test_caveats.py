"""What the gate says beside a pass."""

import pytest

from tests.support.project import CELL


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


def test_a_binary_that_outlived_a_source_change_is_named(project, judged):
    project.build().put("tool.py", "raise SystemExit(1)\n")
    project.measure()
    [(rule, message)] = warnings(judged("gate"))
    assert (rule, "changed tool.py" in message) == ("binary-not-rebuilt", True)
    project.binary = "build 2"
    project.measure()
    assert warnings(judged("gate")) == []


def test_a_comparator_that_took_no_part_is_named(project, judged):
    project.config["engines"]["ollama"] = {"pin": "b1"}
    project.build({(CELL, "ollama"): {"refused": "not installed"}})
    result = judged("gate")
    [(rule, message)] = warnings(result)
    assert (result.code, rule, "ollama in 1" in message) == (0, "comparator-absent", True)


def test_a_known_failure_in_a_wider_profile_is_counted(project, judged):
    project.contract["profiles"]["full"] = {**project.profile, "probes": "surface"}
    project.build().measure({("run/lab/-/-/-/-/defaults", "tool"): {"status": 2}}, profile="full")
    result = judged("gate")
    assert (result.code, result.json["failed_in_wider_profiles"]) == (0, {"full": 1})
    assert [rule for rule, _ in warnings(result)] == ["wider-profile-fails"]


def test_an_empty_profile_name_is_not_the_default(project, judged):
    project.build()
    assert judged("gate", "--profile", "").code == 2
