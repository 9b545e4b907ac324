"""A passing release, damaged in one place at a time."""

import pytest

from tests.support.aprender import (
    ABSENT,
    ALPHA,
    BETA,
    DOGFOOD,
    KERNELS,
    LADDER,
    OTHER_COMMIT,
    RUNGS,
    TOKENIZERS,
    fixed_id,
    rules,
)

MODEL = "model-1-Q4_K_M.gguf"
HELD = (ALPHA, "inventory", 1)
KERNEL_ROW = (KERNELS, "rows", 0)
TOKENIZER_ROW = (TOKENIZERS, "rows", 1)

DAMAGE = [
    ((DOGFOOD,), ABSENT, "dogfood-missing", DOGFOOD),
    ((DOGFOOD, "verdict"), "NO-GO", "dogfood-failed", "not GO (NO-GO)"),
    ((DOGFOOD, "commit"), OTHER_COMMIT, "dogfood-failed", "stale"),
    ((DOGFOOD, "version"), "1.1.0", "dogfood-failed", "stale (1.1.0"),
    ((RUNGS, "rungs", 0, "derived_from"), [" "], "context-rung-unfounded", "4k: no source"),
    ((RUNGS, "consumers", 0, "source"), ABSENT, "context-rung-unfounded", "consumer-max: no source"),
    ((ALPHA, "schema"), "apr-model-ladder-receipt/v1", "host-receipt-stale", "not v2"),
    ((ALPHA, "apr_version"), "apr 1.2.0-rc.1 (3f9c2ab41)", "host-receipt-contradicted", "rc.1"),
    ((ALPHA, "apr_version"), "apr 11.2.0 (3f9c2ab41)", "host-receipt-contradicted", "11.2.0"),
    ((ALPHA, "apr_version"), "apr 1.2.0 (3f9c2ab42)", "host-receipt-contradicted", "3f9c2ab42"),
    ((*HELD, "sha256"), None, "model-unmeasured", MODEL),
    ((*HELD, "context_length"), 262_100, "model-contradicted", "262100, 262144"),
    ((*HELD, "arch"), None, "model-undescribed", "no arch"),
    ((*HELD, "arch"), "llama", "model-contradicted", "llama, qwen3"),
    ((*HELD, "thinking_modes"), ["off"], "model-contradicted", "thinking_modes"),
    ((*HELD, "thinking_modes"), [], "model-contradicted", "thinking_modes"),
    ((*HELD, "thinking_modes"), ["on", "off", "auto"], "model-contradicted", "auto"),
    ((*HELD, "thinking_markers"), ABSENT, "model-contradicted", "thinking_markers"),
    ((*HELD, "owes_long_rungs"), False, "model-contradicted", "it owes them"),
    ((*HELD, "file"), "model-0-Q4_K_M.gguf", "model-name-shared", "model-0"),
    ((KERNELS,), ABSENT, "kernel-unproven", "alpha: no kernel receipt"),
    ((KERNELS, "dispatch", 1), ABSENT, "kernel-unproven", MODEL),
    ((KERNELS, "dispatch", 1, "kernels"), [], "kernel-unproven", MODEL),
    ((KERNELS, "dispatch", 1, "kernels"), ["rope"], "kernel-unproven", "rope on beta"),
    (KERNEL_ROW, ABSENT, "kernel-unproven", "gemv@q4_k on alpha"),
    ((KERNELS, "apr_sha"), OTHER_COMMIT, "kernel-failed", "stale (1.2.0 at bbbbbbbbb"),
    ((*KERNEL_ROW, "verdict"), "skip", "kernel-failed", "verdict"),
    ((*KERNEL_ROW, "max_err"), 0.0011, "kernel-failed", "bound"),
    ((*KERNEL_ROW, "max_err"), None, "kernel-failed", "bound"),
    ((*KERNEL_ROW, "bound"), ABSENT, "kernel-failed", "bound"),
    ((*KERNEL_ROW, "index_mismatch"), 1, "kernel-failed", "bound"),
    ((*KERNEL_ROW, "bound_source"), "", "kernel-failed", "bound_source"),
    (TOKENIZER_ROW, ABSENT, "tokenizer-unproven", MODEL),
    ((TOKENIZERS,), ABSENT, "tokenizer-unproven", MODEL),
    ((TOKENIZERS, "version"), "1.1.0", "tokenizer-failed", "stale"),
    ((*TOKENIZER_ROW, "verdict"), None, "tokenizer-failed", "verdict"),
    ((*TOKENIZER_ROW, "mismatches"), 1, "tokenizer-failed", "ids differ"),
    ((*TOKENIZER_ROW, "mismatches"), ABSENT, "tokenizer-failed", "ids differ"),
    ((*TOKENIZER_ROW, "tokens_compared"), 0, "tokenizer-failed", "none were compared"),
    ((*TOKENIZER_ROW, "roundtrip_ok"), None, "tokenizer-failed", "round trip"),
    ((*TOKENIZER_ROW, "corpus_sha256"), "", "tokenizer-failed", "corpus"),
    ((*TOKENIZER_ROW, "comparator_sha"), ABSENT, "tokenizer-failed", "comparator"),
    ((LADDER, "ladder", "hosts"), [{"id": "alpha", "required": False}], "ladder-hostless", "required host"),
    ((RUNGS,), ABSENT, "context-rungs-missing", RUNGS),
]


def test_the_release_passes(release):
    report = release.run()
    assert (report.verdict, list(report.findings), report.counts["cells_passed"]) == ("pass", [], 192)


@pytest.mark.parametrize(("place", "value", "rule", "named"), DAMAGE)
def test_damage_trips_its_rule_alone(release, place, value, rule, named):
    release.change(*place, to=value)
    report = release.run()
    assert rules(report) == {rule}
    assert any(named in finding.message for finding in report.findings)
    assert all(finding.location for finding in report.findings)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ((ALPHA, "apr_version"), "apr 1.2.0 (v1.2.0+no-git)"),
        ((ALPHA, "apr_sha"), "3F9C2AB41D7E5A608B1C4D2E9F0A7B6C5D4E3F21"),
        ((ALPHA, "cells", 0, "verdict"), "PASS"),
        ((ALPHA, "cells", 0, "prompt_tokens"), 4096),
        ((ALPHA, "cells", 6, "think_closed"), ABSENT),
        ((*KERNEL_ROW, "max_err"), 0.001),
        ((*KERNEL_ROW, "quant"), "q4_k"),
        ((LADDER, "ladder", "known_red"), ["anything"]),
    ],
)
def test_what_changes_no_meaning_still_passes(release, place, value):
    release.change(*place, to=value)
    assert list(release.run().findings) == []


def test_every_spoiled_or_missing_row_is_named(release):
    spoils = [
        ("verdict", "skip"), ("verdict", None), ("verdict", ABSENT), ("backend", "cpu"), ("backend", ABSENT),
        ("fallback", True), ("fallback", None), ("prompt_tokens", 2050), ("prompt_tokens", ABSENT),
        ("answer_chars", 0), ("answer_chars", ABSENT),
    ]  # fmt: skip
    rows = release[ALPHA]["cells"]
    for index in range(len(rows)):
        key, value = spoils[index % len(spoils)]
        release.change(ALPHA, "cells", index, key, to=value)
    removed, release[BETA]["cells"] = release[BETA]["cells"][::2], release[BETA]["cells"][1::2]
    report = release.run()
    assert sorted((finding.rule, finding.cell) for finding in report.findings) == sorted(
        [("cell-failed", fixed_id("alpha", row)) for row in rows]
        + [("cell-missing", fixed_id("beta", row)) for row in removed]
    )
    assert [report.counts[f"cells_{state}"] for state in ("passed", "failed", "missing")] == [48, 96, 48]


@pytest.mark.parametrize(
    ("index", "key", "value", "said"),
    [
        (0, "think_closed", ABSENT, "think block not closed"),
        (1, "prompt_tokens", 2050, "context not met (2050 tokens of 8192)"),
        (5, "max_tokens", 250, "(261893 + 250 tokens of 262144)"),
        (5, "max_tokens", ABSENT, "context not met"),
    ],
)
def test_a_failed_row_says_where_and_why(release, index, key, value, said):
    release.change(ALPHA, "cells", index, key, to=value)
    [finding] = release.run().findings
    assert (finding.rule, finding.cell) == ("cell-failed", fixed_id("alpha", release[ALPHA]["cells"][index]))
    assert said in finding.message
    assert "alpha.json:" in finding.message


def test_a_second_row_does_not_hide_the_first(release):
    rows = release[ALPHA]["cells"]
    rows.append(dict(rows[0]))
    assert rules(release.run()) == {"row-repeated"}
    rows[0]["verdict"] = "fail"
    assert rules(release.run()) == {"row-repeated", "cell-failed"}


def test_a_row_must_name_a_cell_but_need_not_be_owed(release):
    rows = release[ALPHA]["cells"]
    rows.append({**rows[0], "verb": "bench", "verdict": "fail"})
    assert (release.run().verdict, release.run().details["orphan_rows"]) == ("pass", 1)
    del rows[-1]["sha256"]
    assert rules(release.run()) == {"row-unkeyed"}


def test_a_host_without_its_receipt_still_owes_the_pinned_model(release):
    release.change(BETA, to=ABSENT)
    report = release.run()
    assert (rules(report), report.counts["cells_missing"]) == ({"host-receipt-missing", "cell-missing"}, 48)


def test_a_host_has_one_receipt_whatever_its_name(release):
    release.change(ALPHA.replace("alpha", "old/run"), to={**release[ALPHA], "cells": []})
    assert rules(release.run()) == {"host-receipt-repeated"}


def test_a_host_must_hold_a_model(release):
    release[LADDER]["ladder"]["rungs"][0]["hosts"] = ["alpha"]
    release[BETA]["inventory"] = []
    assert rules(release.run()) == {"host-without-model"}


def test_a_model_needs_an_architecture_and_a_rung_a_size(release):
    for path in (ALPHA, BETA):
        release.change(path, "inventory", 1, "arch", to=None)
    assert rules(release.run()) == {"model-undescribed"}
    release[RUNGS]["consumers"].append({"consumer": "vague"})
    release[RUNGS]["rungs"][0].pop("tokens")
    messages = [finding.message for finding in release.run().findings]
    assert "context rung 4k: no size" in messages
    assert "context rung consumer-max: a consumer has no max_prompt_tokens: vague" in messages


def test_a_release_that_owes_nothing_does_not_pass(release):
    release[LADDER]["ladder"]["cells"] = {"long_rungs_for": {}}
    for entry in (*release[ALPHA]["inventory"], *release[BETA]["inventory"]):
        entry.update(context_length=2048, owes_long_rungs=False)
    assert rules(release.run()) == {"release-empty"}


def test_receipts_of_another_commit_are_stale_unless_it_is_named(release):
    release[DOGFOOD]["commit"] = OTHER_COMMIT
    report = release.run(release_commit=OTHER_COMMIT)
    assert {cell.verdict for cell in report.cells} == {"STALE"}
    assert rules(report) == {"host-receipt-stale", "cell-failed", "kernel-failed", "tokenizer-failed"}
    assert release.run(release_commit=OTHER_COMMIT, receipts_commit=release.commit).verdict == "pass"


def test_a_near_tie_excuses_an_index_mismatch(release):
    release[KERNELS]["rows"][0].update(max_err=9, index_mismatch=2, tie_margin=0.001)
    assert release.run().verdict == "pass"
    release[KERNELS]["rows"][0].update(tie_margin=0.002)
    assert rules(release.run()) == {"kernel-failed"}


def test_a_cell_that_cannot_fit_owes_a_refusal_with_its_arithmetic(release):
    def shrink(path):
        release[path]["gpu_mem_total_bytes"] = 200_000
        release[path]["inventory"][0].update(weights_bytes=0, kv_bytes_per_token=1, workspace_bytes=0)
        return [row for row in release[path]["cells"][:48] if row["context"] == "declared"]

    too_large = shrink(ALPHA)
    assert release.run().counts["cells_failed"] == len(too_large) == 8
    for row in too_large:
        row.update(verdict="refused", required_bytes=262_144)
    assert release.run().verdict == "pass"
    too_large[0]["required_bytes"] = 200_000
    assert [finding.cell for finding in release.run().findings] == [fixed_id("alpha", too_large[0])]
    for row in (too_large[0], *shrink(BETA)):
        row.update(verdict="refused", required_bytes=262_144)
    assert rules(release.run()) == {"rung-uncovered"}


def test_a_misspelt_host_is_named(release):
    release[LADDER]["ladder"]["rungs"][0]["hosts"] = ["alpha", "betta"]
    [finding] = release.run().findings
    assert (finding.rule, finding.severity) == ("ladder-host-undeclared", "warning")
    assert finding.message.endswith("betta")


def test_a_representative_owes_the_long_rungs_under_any_of_its_names(release):
    release[LADDER]["ladder"]["cells"] = {"long_rungs_for": {"representatives": {"qwen3": "copy.gguf"}}}
    for entry in (*release[ALPHA]["inventory"], *release[BETA]["inventory"]):
        entry["owes_long_rungs"] = False
    report = release.run()
    assert (report.counts["cells_owed"], rules(report, "warning")) == (96, {"representative-absent"})
    inventory = release[ALPHA]["inventory"]
    inventory.append({**inventory[1], "file": "copy.gguf", "owes_long_rungs": True})
    report = release.run()
    assert (report.counts["cells_owed"], list(report.findings)) == (120, [])


@pytest.mark.parametrize(
    ("place", "value"), [((ALPHA, "cells", 3, "rc"), 139), ((DOGFOOD, "gates", 0, "result"), "FAIL")]
)
def test_a_pass_beside_a_sign_of_failure_is_refused(release, place, value):
    release.change(*place, to=value)
    assert [(one.rule, one.severity) for one in release.run().findings] == [("verdict-doubtful", "error")]
