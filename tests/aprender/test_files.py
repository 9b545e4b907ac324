"""Which files the gate reads, and what it does with the ones that are not as they should be."""

import json

import pytest

from crux_contracts.aprender.gate import judge_release, list_release
from tests.support.aprender import (
    ABSENT,
    ALPHA,
    BETA,
    KERNELS,
    LADDER,
    TOKENIZERS,
    SyntheticRelease,
    fixed_id,
    rules,
)

STRAY = "evidence/dogfood/models/1.2.0/notes.json"


@pytest.mark.parametrize("content", [{"schema": "crux-prompt-certification/v1"}, {"note": 1}, [1]])
def test_a_stray_is_named_and_the_rest_is_judged(release, content):
    release.change(STRAY, to=content)
    release.change(STRAY.replace("notes.json", ".DS_Store"), to=b"\0\1")
    report = release.run()
    [finding] = report.findings
    assert (finding.rule, finding.location.file, report.counts["cells_passed"]) == (
        "receipt-foreign",
        STRAY,
        192,
    )


@pytest.mark.parametrize(
    "schema", ["apr-tokenizer-parity-receipt/v2", "apr-tokeniser-parity-receipt/v1", None]
)
def test_what_may_be_a_failing_receipt_is_no_stray(release, schema):
    release.change(TOKENIZERS.replace("all", "more"), to={**release[TOKENIZERS], "schema": schema})
    assert release.run().verdict == "fail"


def test_a_receipt_that_is_cut_short_is_an_error_and_the_other_host_is_judged(release):
    release.change(ALPHA, to=json.dumps(release[ALPHA]).encode()[:-40])
    report = release.run()
    assert {"json-syntax", "host-receipt-missing"} <= rules(report)
    assert report.counts["cells_passed"] == 96


@pytest.mark.parametrize(
    ("key", "value"), [("fallback", 0), ("fallback", "false"), ("answer_chars", True), ("prompt_tokens", -1)]
)
def test_a_malformed_value_fails_its_own_cell_only(shared, key, value):
    release = SyntheticRelease(shared, models=6)
    release.change(ALPHA, "cells", 280, key, to=value)
    malformed, failed = release.run().findings
    assert (malformed.rule, malformed.location.file) == ("value-invalid", ALPHA)
    assert f"cells[280].{key}" in malformed.message
    assert failed.cell == fixed_id("alpha", release[ALPHA]["cells"][280])


def test_ladders_are_merged_and_other_contracts_are_not_read(release):
    second = release[LADDER]["ladder"]["hosts"].pop()
    release.change(
        "contracts/more/hosts.yml", to=f"ladder:\n  hosts: [{json.dumps(second)}]\n".encode("utf-16")
    )
    release.change("contracts/unrelated.yaml", to=b"a: [")
    report = release.run()
    assert (report.verdict, report.counts["cells_owed"]) == ("pass", 192)


@pytest.mark.parametrize("content", [b"ladder: [", b"ladder:\n  hosts: [{id: gamma}]\n"])
def test_a_ladder_that_cannot_be_read_is_not_overlooked(release, content):
    release.change("contracts/second.yaml", to=content)
    assert [finding.location.file for finding in release.run().findings] == ["contracts/second.yaml"]


def test_flags_may_name_paths_outside_the_project(release, cli, tmp_path):
    release.change(ALPHA, "cells", 0, "sha256", to=ABSENT)
    root, artifacts = tmp_path / "project", tmp_path / "CI artéfacts"
    flags = release.write(root)
    (root / "evidence/dogfood").rename(artifacts)
    flags += [
        f"--receipts={artifacts}/models/",
        "--kernel-receipts=../CI artéfacts/kernels",
        f"--tokenizer-receipts={artifacts}/tokenizer",
        f"--dogfood-receipt={artifacts}/receipt.json",
    ]
    result = cli("-C", root, "gate", *flags, "--format", "json")
    assert result.rules == {"row-unkeyed", "cell-missing"}
    assert f"{artifacts}/models/1.2.0/alpha.json" in {finding["file"] for finding in result.errors}


def test_a_link_in_the_evidence_does_not_lead_out(release, cli, tmp_path):
    flags = release.write(tmp_path / "project")
    link = tmp_path / "project" / KERNELS
    link.rename(tmp_path / "elsewhere.json")
    link.symlink_to(tmp_path / "elsewhere.json")
    assert "file-unreadable" in cli("-C", tmp_path / "project", "gate", *flags, "--format", "json").rules


def test_plan_projects_time_from_like_rows_only(release):
    for row in release[ALPHA]["cells"]:
        row["wall_ms"] = 2000 if row["verb"] == "run" else "slow"
    release[BETA]["cells"] = []
    report = release.run(list_release)
    assert report.verdict == "pass"
    assert report.details["projection"] == [
        {"host": "alpha", "cells": 0, "cells_without_precedent": 0, "seconds": None},
        {"host": "beta", "cells": 96, "cells_without_precedent": 72, "seconds": 48},
    ]


def test_each_cell_comes_with_its_rows(release):
    report, cells = release.run(judge_release)
    assert [owed.cell.id for owed in cells] == [result.id for result in report.cells]
    [row] = cells[0].rows
    assert (fixed_id("alpha", row.values), row.location.file) == (cells[0].cell.id, ALPHA)
