import json

import pytest

from crux_contracts.findings import Report
from crux_contracts.report.formats import render
from crux_contracts.rules import catalogue
from tests.support.reports import hostile, refused


def parsed(report, command="gate"):
    return json.loads(render(report, "json", command=command))


def test_a_finding_has_every_key_even_when_it_has_no_value_for_it():
    document = parsed(refused())
    assert (document["schema"], document["verdict"], document["declined"]) == ("crux-report/v1", "fail", None)
    assert document["counts"] == refused().counts
    assert document["findings"][0] == {
        "rule": "cell-red",
        "severity": "error",
        "message": "answered 5",
        "file": "receipts.jsonl",
        "line": 3,
        "column": 7,
        "cell": "run/box/m.gguf/bad",
        "hint": "Mend it.",
        "cause": None,
    }
    unplaced = document["findings"][3]
    assert unplaced.keys() == document["findings"][0].keys()
    assert [unplaced[key] for key in ("file", "line", "column", "cell")] == [None] * 4


def test_the_rules_remedy_is_the_default_hint():
    assert parsed(refused())["findings"][2]["hint"] == catalogue()["file-empty"].remedy.strip()


@pytest.mark.parametrize("command", ["plan", "judge"])
def test_plan_and_judge_list_their_cells_in_order(command):
    listed = [(cell["id"], cell["verdict"]) for cell in parsed(refused(), command)["cells"]]
    assert listed == [(cell.id, cell.verdict) for cell in refused().cells]
    assert "cells" not in parsed(refused(), "gate")


def test_details_are_further_keys_and_cannot_replace_the_verdict():
    document = parsed(Report(declined="nothing to check", details={"profile": "smoke", "verdict": "pass"}))
    assert (document["verdict"], document["declined"]) == ("declined", "nothing to check")
    assert document["profile"] == "smoke"


def test_a_strict_parser_takes_any_reply():
    from pydantic_core import from_json

    document = from_json(render(hostile(), "json", command="plan"))
    expected = hostile().findings[0].message.replace("\ud800", "\\ud800")
    assert (
        document["findings"][0]["message"] == document["reply"][0] == document["cells"][0]["id"] == expected
    )
