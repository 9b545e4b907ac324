import json
from collections import Counter

import pytest

from crux_contracts.findings import Finding, Report
from crux_contracts.report import sarif
from crux_contracts.report.formats import View


def run_of(findings):
    return json.loads(sarif.render(Report(findings), View()))["runs"][0]


def flood(count, rule="flood", severity="error"):
    return [Finding(rule, f"number {n}", severity=severity) for n in range(count)]


@pytest.mark.parametrize(("count", "omitted"), [(25_000, None), (25_001, 1)])
def test_no_more_results_than_github_accepts_and_the_rest_are_counted(count, omitted):
    run = run_of(flood(count))
    assert (len(run["results"]), run["properties"].get("omittedResults")) == (25_000, omitted)
    notices = run["invocations"][0].get("toolExecutionNotifications", [])
    assert [one["message"]["text"][:10] for one in notices] == (["1 of 25001"] if omitted else [])


def test_a_flood_hides_no_other_error(monkeypatch):
    monkeypatch.setattr(sarif, "MAX_RESULTS", 10)
    run = run_of([*flood(20, "mild", "warning"), *flood(20), *flood(1, "rare")])
    assert Counter(result["ruleId"] for result in run["results"]) == {"flood": 9, "rare": 1}
