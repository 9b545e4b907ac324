import json
import shutil

import pytest
from ruamel.yaml import YAML

from crux_contracts.resources import shipped
from crux_contracts.shacl.apply import shacl_settings
from tests.conftest import REPOSITORY
from tests.support.project import CELL, PROBE, VERSION, ProjectDouble, model_file, sha

PROOF = "evidence/release/proof-0.69.0"


def selftest(cli, root, *arguments):
    return cli("-C", root, "selftest", "--samples", "1", *arguments, "--format", "json")


def kinds(result):
    return {damage["kind"] for damage in result.json["damages"]}


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_example_has_no_survivor_and_is_left_as_it_was(cli, checkout):
    before = snapshot(checkout.folder)
    result = selftest(cli, checkout.folder)
    assert (result.code, result.json["findings"]) == (0, [])
    assert kinds(result) >= {"receipt-deleted", "receipt-duplicated", "stale-source", "receipts-swapped"}
    assert snapshot(checkout.folder) == before


def test_the_smoke_profile_of_this_repository_has_no_survivor(cli, tmp_path):
    """With only its own receipts, since every damage has them all read again."""
    for name in ("contracts", "evidence", "docs"):
        shutil.copytree(
            REPOSITORY / name, tmp_path / name, ignore=shutil.ignore_patterns("*.failed", "inputs")
        )
    for name in ("crux.yaml", "README.md"):
        shutil.copy(REPOSITORY / name, tmp_path)
    file = tmp_path / "contracts/release-readiness.yaml"
    contract = YAML(typ="safe").load(file)
    smoke = {
        "schema": contract["schema"],
        "default": "smoke",
        "profiles": {"smoke": contract["profiles"]["smoke"]},
    }
    file.write_text(json.dumps(smoke))
    cells = {one["id"] for one in cli("-C", tmp_path, "plan", "--format", "json").json["cells"]}
    [receipts] = tmp_path.glob("evidence/receipts/*/*.jsonl")
    lines = receipts.read_bytes().splitlines(keepends=True)
    receipts.write_bytes(b"".join(line for line in lines if json.loads(line)["cell"] in cells))
    result = selftest(cli, tmp_path)
    assert (result.code, result.json["findings"]) == (0, [])
    assert "receipt-deleted" in kinds(result)


@pytest.mark.engines
@pytest.mark.long
def test_this_repository_has_no_survivor(cli):
    result = selftest(cli, REPOSITORY)
    assert (result.code, result.json["findings"]) == (0, [])
    assert "receipt-deleted" in kinds(result)


def test_a_red_project_with_a_gpu_comparators_and_thresholds_has_no_survivor(cli, tmp_path):
    project = ProjectDouble(tmp_path / "project")
    project.config["hosts"]["lab"]["backend"] = "cuda"
    project.models.append(model_file("large.gguf"))
    project.profile["checks"] = ["tok", "tmpl"]
    project.rungs(long=512)
    limits = "schema: apr-parity-thresholds/v1\ndefault: {min_cosine: 0.980, basis: measured twice}\n"
    project.put("evidence/parity/thresholds.yaml", limits)
    project.build({(CELL, "tool"): {"text": "It is Saturn."}})
    project.put(f"evidence/receipts/{VERSION}/blobs/{sha('long output')}", "long output")
    project.measure({(PROBE, "tool"): {"raw": sha("long output")}}, again=[PROBE])
    project.put("contracts/broken.yaml", "a: [")
    assert cli("-C", project.root, "gate").code == 1
    result = selftest(cli, project.root)
    assert (result.code, result.json["findings"]) == (0, [])
    assert kinds(result) >= {
        *("answer-degenerate", "fell-back-to-cpu", "prompt-truncated", "token-ids-changed", "stale-pin"),
        *("earlier-attempt-deleted", "mapping-unmade", "threshold-lowered", "threshold-basis-deleted"),
        *("raw-output-deleted", "raw-output-altered"),
    }


@pytest.mark.parametrize(
    ("predicate", "survivors"),
    [
        ("hasReceipt", set()),  # the decision itself refuses a cell with no receipt
        ("numberedInOrder", {"receipt-duplicated", "receipt-renumbered"}),
    ],
)
def test_a_loosened_shape_leaves_survivors(cli, checkout, tmp_path, predicate, survivors):
    shapes = shutil.copytree(shipped("shapes"), tmp_path / "shapes")
    file = shapes / "release-readiness.ttl"
    loosened = file.read_text().replace(f"{predicate} ; sh:hasValue true", f"{predicate} ; sh:minCount 1")
    file.write_text(loosened.replace(f"( crux:{predicate} false )", f"( crux:{predicate} )"))
    with shacl_settings(folder=shapes):
        result = selftest(cli, checkout.folder)
    assert (result.code, result.rules) == ((1, {"selftest-survivor"}) if survivors else (0, set()))
    assert {finding["message"].split()[0] for finding in result.errors} == survivors


def test_a_shape_that_passes_its_counterexample_stops_selftest_too(cli, checkout, tmp_path):
    shapes = shutil.copytree(shipped("shapes"), tmp_path / "shapes")
    file = shapes / "release-readiness.ttl"
    file.write_text(file.read_text().replace("hasReceipt ; sh:hasValue true", "hasReceipt ; sh:minCount 1"))
    with shacl_settings(folder=shapes):
        result = selftest(cli, checkout.folder)
    assert (result.code, "accepts the known-bad" in result.stderr) == (2, True)


def test_the_seed_alone_chooses_what_is_damaged(cli, checkout):
    (checkout.folder / "crux.yaml").unlink()  # with the manifests alone to damage, this is quick
    first, again, other = (selftest(cli, checkout.folder, "--seed", seed).json for seed in "112")
    assert first["damages"] == again["damages"] != other["damages"]


def test_aprenders_red_release_has_no_survivor(cli, samples):
    release = ["--release-version", "0.69.0", "--release-commit", "225b2a9abbd171b3249794722f8da5fc8027e565"]
    release += ["--receipts", f"{PROOF}/models", "--dogfood-receipt", f"{PROOF}/dogfood-receipt.json"]
    result = selftest(cli, samples / "aprender", *release)
    assert (result.code, result.json["findings"]) == (0, [])
    assert kinds(result) >= {"row-deleted", "host-receipt-deleted", "reason-blanked", "revision-unpinned"}


def test_receipts_from_outside_are_damaged_too(cli, checkout, tmp_path):
    artifacts = shutil.move(checkout.folder / "evidence/receipts", tmp_path / "artifacts")
    result = selftest(cli, checkout.folder, "--receipts", artifacts)
    assert (result.code, "subject-crashed" in kinds(result)) == (0, True)


def test_nothing_to_damage_is_no_pass(cli, tmp_path):
    assert selftest(cli, tmp_path).code == 2
    (tmp_path / "crux.yaml").write_text("schema: crux-project/v1\n")
    assert selftest(cli, tmp_path).code == 2
