"""aprender's own record of its 0.69.0 gate, through the command line."""

import json
import shutil
from collections import Counter

import pytest

PROOF = "evidence/release/proof-0.69.0"
RELEASE = ("--release-version", "0.69.0", "--release-commit", "225b2a9abbd171b3249794722f8da5fc8027e565")
FLAGS = (*RELEASE, "--receipts", f"{PROOF}/models", "--dogfood-receipt", f"{PROOF}/dogfood-receipt.json")
FAILING = "lambda/Qwen3-8B-Q4_K_M.gguf/run/think-off/4k"


@pytest.fixture(scope="module")
def aprender(samples):
    return samples / "aprender"


@pytest.fixture(scope="module")
def proof(cli, aprender):
    return cli("-C", aprender, "gate", *FLAGS, "--format", "json")


def test_the_figures_are_aprenders(proof, aprender):
    recorded = json.loads((aprender / PROOF / "gate-summary.json").read_text())
    assert proof.code == recorded["exit"] == 1
    assert proof.json["orphan_rows"] == recorded["release"]["orphan_rows"]
    assert proof.json["counts"] == {
        "errors": recorded["findings"],
        "warnings": 0,
        "cells_owed": recorded["release"]["cells"],
        "cells_passed": 0,
        "cells_failed": 16,
        "cells_known_failures": 0,
        "cells_missing": 752,
    }
    assert Counter(finding["rule"] for finding in proof.errors) == {
        "cell-missing": 752,
        "cell-failed": 16,
        "dogfood-failed": 1,
        "kernel-unproven": 6,
        "row-unkeyed": 2,
        "model-unmeasured": 2,
        "model-undescribed": 8,
        "tokenizer-unproven": 8,
    }


def test_a_cell_points_at_the_ladder_line_that_owes_it(proof, aprender):
    for finding in proof.errors:
        if finding["cell"] in (FAILING, FAILING.replace("4k", "8k")):
            assert (
                "id: qwen3-8b-q4km"
                in (aprender / finding["file"]).read_text().splitlines()[finding["line"] - 1]
            )
    assert FAILING in {finding["cell"] for finding in proof.errors}


def test_the_text_names_the_one_cell_that_really_failed(cli, aprender):
    assert FAILING in cli("-C", aprender, "gate", *FLAGS).stdout


def test_a_later_ladder_owes_fewer_long_rungs(cli, aprender, tmp_path):
    shutil.copytree(aprender / "variants", tmp_path / "contracts")
    shutil.copytree(aprender / "evidence/release", tmp_path / "evidence/release")
    counts = cli("-C", tmp_path, "gate", *FLAGS, "--format", "json").json["counts"]
    assert (counts["cells_owed"], counts["cells_missing"], counts["errors"]) == (672, 656, 699)


def test_plan_lists_the_cells_and_is_no_refusal(cli, aprender):
    result = cli("-C", aprender, "plan", *FLAGS, "--format", "json")
    assert result.code == 0
    assert Counter(cell["verdict"] for cell in result.json["cells"]) == {"MISSING": 752, "RED": 16}


def test_a_real_receipt_that_its_own_binary_contradicts(cli, aprender):
    path = "evidence/release/0.70.1/known-red/rc1/lambda/lambda.only-qwen35-0.8b-q4km.json"
    [error] = cli("-C", aprender, "validate", path, "--format", "json").errors
    assert (error["rule"], error["file"], error["line"]) == ("host-receipt-contradicted", path, 11)
    assert cli("-C", aprender, "validate", "evidence/dogfood/models/0.68.2/lambda.json").code == 0
    assert error in cli("-C", aprender, "validate", "--format", "json").errors


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "no release is named"),
        (("--release-version", " ", *RELEASE[2:]), "no release is named"),
        ((*RELEASE[:3], "225b2a9ab"), "--release-commit takes all 40"),
        ((*RELEASE, "--receipts-commit", "HEAD"), "--receipts-commit takes all 40"),
        ((*RELEASE, "--surface", "none.json"), "there is no file none.json"),
        ((*RELEASE, "--receipts", f"{PROOF}/models/gx10.json"), "folder|directory"),
    ],
)
def test_bad_flags_are_no_verdict(cli, aprender, flags, said):
    result = cli("-C", aprender, "gate", *flags)
    assert result.code == 2
    assert any(words in result.stderr.lower() for words in said.split("|"))


@pytest.mark.parametrize("command", [("validate",), ("gate",), ("gate", *RELEASE), ("plan", *RELEASE)])
def test_an_empty_folder_is_no_verdict(cli, tmp_path, command):
    result = cli("-C", tmp_path, *command)
    assert result.code == 2
    assert "nothing to check" in result.stderr
