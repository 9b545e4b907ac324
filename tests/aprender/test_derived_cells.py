"""The gate with `--surface`."""

import copy

import pytest

from tests.support.aprender import ABSENT, ALPHA, OTHER_COMMIT, rules
from tests.support.aprender_derived import (
    CORRESPONDENCE,
    CRUX,
    RATCHET,
    SURFACE,
    answer,
    derived_release,
    row_of,
)
from tests.support.small_surface import choice, verb

FILE = "model-0-Q4_K_M.gguf"
PROBE = "list/alpha/-/-/-/-/defaults"
INSPECT = f"inspect/alpha/{FILE}/-/-/-/defaults"
RUN = f"run/alpha/{FILE}/think-on/4k/--prompt/defaults"
BASE = f"base:run/alpha/{FILE}/think-off/4k/--prompt/defaults"
BETA_CRUX = CRUX.replace("alpha", "beta")


@pytest.fixture(scope="module")
def passing(shared):
    return derived_release(shared)


@pytest.fixture
def release(passing):
    return copy.deepcopy(passing)


def test_a_complete_release_passes(release):
    report = release.run()
    assert (report.verdict, list(report.findings), report.details["universe"]) == ("pass", [], "derived")
    assert report.counts["cells_passed"] == len(release[ALPHA]["cells"]) * 2


@pytest.mark.parametrize(
    ("cell", "change", "passes"),
    [
        (PROBE, {"verdict": "refused", "backend": None}, True),
        (PROBE, {"verdict": "skip"}, False),
        (INSPECT, {"verdict": "refused", "answer_chars": 0}, True),
        (INSPECT, {"verdict": None}, False),
        (RUN, {"verdict": "refused"}, False),
        (RUN, {"f2_source": None}, False),
        (RUN, {"f2_source": "receipt"}, False),
        (RUN, {"f2_source": "receipt", "f2_receipt_binary_sha": OTHER_COMMIT}, False),
        (
            RUN,
            {"f2_source": "receipt", "f2_receipt_binary_sha": "3f9c2ab41d7e5a608b1c4d2e9f0a7b6c5d4e3f21"},
            True,
        ),
        (BASE, {"verdict": "refused"}, False),
        (BASE, {"output_sha256": None}, False),
    ],
)
def test_each_kind_of_cell_has_its_own_requirements(release, cell, change, passes):
    row_of(release, cell).update(change)
    assert [(each.rule, each.cell) for each in release.run().findings] == (
        [] if passes else [("cell-failed", cell)]
    )


def test_a_row_counts_only_by_its_id_and_on_its_own_host(release):
    row = row_of(release, PROBE)
    row["cell_id"] = PROBE.replace("alpha", "beta")
    assert [(finding.rule, finding.cell) for finding in release.run().findings] == [("cell-missing", PROBE)]
    del row["cell_id"]
    assert rules(release.run()) == {"cell-missing", "row-unkeyed"}


def test_a_new_verb_or_flag_owes_its_own_cells(release):
    release[SURFACE]["commands"].append(verb("zap"))
    release[SURFACE]["commands"][0]["args"].append(choice("depth", "deep"))
    findings = release.run().findings
    missing = {finding.cell for finding in findings if finding.rule == "cell-missing"}
    assert {"zap/beta/-/-/-/-/defaults", f"effect:inspect/alpha/{FILE}/-/-/-/--depth=deep"} <= missing
    assert all(cell.startswith("zap/") or "--depth=deep" in cell for cell in missing)
    assert any("`zap` has no entry" in finding.message for finding in findings)


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        ((RATCHET,), ABSENT, "surface-ratchet.json"),
        ((SURFACE, "commands", 1, "args"), [{"id": "x", "long": "x", "role": "unknown"}], "unknown_args"),
        ((SURFACE, "commands", 0, "generates"), ABSENT, "generates"),
        ((SURFACE, "schema"), "apr-cli-surface/v9", "v9"),
        ((CORRESPONDENCE,), ABSENT, "`run` has no entry"),
        ((CORRESPONDENCE, "verbs", 1, "comparators"), {}, "llama.cpp"),
        ((CORRESPONDENCE, "verbs", 1, "comparators", "llama.cpp"), {"none": " "}, "reason"),
    ],
)
def test_the_manifests_are_held_against_the_surface(release, place, value, named):
    release.change(*place, to=value)
    report = release.run()
    assert (report.verdict, len(rules(report))) == ("fail", 1)
    assert any(named in finding.message for finding in report.findings)


def test_a_surface_of_another_version_is_named(release):
    release[SURFACE]["binary"]["version"] = "1.1.0"
    assert rules(release.run(), "warning") == {"surface-other-version"}


@pytest.mark.parametrize(
    ("place", "value", "rule"),
    [
        ((CRUX, "cells", 1), ABSENT, "comparison-missing"),
        ((CRUX, "cells", 1, "key", "rung"), "golden", "comparison-missing"),
        ((CORRESPONDENCE, "verbs", 2, "modes"), ["stream"], "comparison-missing"),
        ((CRUX, "apr", "version_line"), "apr 1.2.0 (bbbbbbbbb)", "comparison-failed"),
        ((CRUX, "apr", "version_line"), "apr 11.2.0 (3f9c2ab41)", "comparison-failed"),
    ],
)
def test_each_comparison_is_owed_fresh(release, place, value, rule):
    release.change(*place, to=value)
    report = release.run()
    assert (report.verdict, rules(report)) == ("fail", {rule})


def test_a_stored_green_is_not_trusted(release):
    cell = release[CRUX]["cells"][1]
    cell["engines"]["apr"] = answer("5")
    assert rules(release.run()) == {"comparison-failed", "crux-verdict-unsupported"}
    cell["verdict"] = "RED"
    [finding] = release.run().findings
    assert (finding.location.file, finding.message.endswith("(RED on sum)")) == (CRUX, True)


def test_all_wrong_passes_unless_it_is_the_control(release):
    wrong = {"verdict": "ALL_WRONG", "engines": {"apr": answer("5"), "llama.cpp": answer("5")}}
    release[CRUX]["cells"][1].update(wrong)
    assert release.run().verdict == "pass"
    release[CRUX]["cells"][0].update(wrong)
    assert "wrong" in release.run().declined


def test_without_a_fresh_control_there_is_no_verdict(release):
    release[CRUX]["cells"][0]["positive_control"] = False
    release[BETA_CRUX]["apr"]["version_line"] = "apr 1.1.0 (bbbbbbbbb)"
    report = release.run()
    assert (report.exit_code, f"{FILE} has no positive control" in report.declined) == (2, True)


def test_subfolders_of_the_crux_receipts_are_not_read(release):
    release.change("evidence/crux/1.2.0/work/raw.json", to=b"{")
    assert list(release.run().findings) == []


def test_a_mapped_verb_that_generates_nothing_is_compared_without_a_rung(release):
    release[CORRESPONDENCE]["verbs"][0].update(
        judged_by="task", comparators={"llama.cpp": {"binary": "llama-gguf"}}
    )
    assert [finding.message for finding in release.run().findings] == [
        f"{host}/{FILE}/inspect/-/-: no CRUX cell" for host in ("alpha", "beta")
    ]
    for path in (CRUX, BETA_CRUX):
        cell = release[path]["cells"][1]
        release[path]["cells"].append(
            {**cell, "key": {**cell["key"], "verb": "inspect", "thinking": None, "rung": None}}
        )
    assert list(release.run().findings) == []
