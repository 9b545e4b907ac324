import json
import shutil

import pytest

from crux_contracts.project.project import open_project
from crux_contracts.release.gate import gate_tag, open_tree
from tests.support.git import commit, git
from tests.support.releasing import READINESS, RECEIPTS, TAG

NARROWED = "profile full no longer takes its verbs from the surface"


def narrow(checkout):
    checkout.replace(READINESS, "verbs: surface", "verbs: [check]")


def explain(checkout, reason="The other verbs are being rewritten."):
    checkout.append(READINESS, f"weakenings:\n  - {{change: {NARROWED}, reason: {reason}}}\n")


def test_a_revision_is_judged_whatever_the_working_tree_holds(checkout):
    cell = checkout.remove_a_receipt()
    assert checkout.report("gate", "--rev", "HEAD").code == 0
    assert [finding["cell"] for finding in checkout.report("gate").errors] == [cell]
    checkout.commit()
    checkout.git("checkout", "HEAD~", "--", RECEIPTS)
    assert checkout.report("gate").code == 0
    assert checkout.report("gate", "--rev", "HEAD").rules == {"cell-missing"}


def test_a_source_change_is_named_and_a_contract_change_loses_no_measurement(checkout):
    checkout.append(READINESS, "# a comment\n")
    checkout.append("crux.yaml", "# a comment\n")
    checkout.commit()
    assert checkout.report("gate", "--rev", "HEAD").code == 0
    checkout.append("toy.py", "# a comment\n")
    checkout.commit()
    result = checkout.report("gate", "--rev", "HEAD")
    assert result.rules == {"cell-stale"}
    assert "changed toy.py" in result.errors[0]["message"]


def test_a_bare_shallow_clone_is_judged_and_says_what_it_hides(checkout, cli, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", "--depth=1", checkout.folder.as_uri(), "bare.git")
    shutil.rmtree(checkout.folder)
    result = cli("-C", tmp_path / "bare.git", "gate", "--rev", "HEAD", "--format", "json")
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (0, ["history-shallow"])
    assert cli("-C", tmp_path / "bare.git", "tag", TAG, "--format", "json").rules == {"history-shallow"}


def test_no_repository_is_fine_and_neither_is_an_empty_one(checkout):
    shutil.rmtree(checkout.folder / ".git")
    assert checkout.report("gate").json["findings"] == []
    checkout.git("init", "-q")
    assert checkout.report("gate").json["findings"] == []


def test_a_project_in_a_subfolder(checkout, cli, tmp_path):
    shutil.rmtree(checkout.folder / ".git")
    commit(tmp_path)
    assert checkout.report("tag", TAG).code == 0
    assert cli("-C", tmp_path, "gate", "--rev", f"{TAG}:{checkout.folder.name}").code == 0
    assert cli("-C", tmp_path, "gate", "--rev", TAG).code == 2


def test_a_weakening_needs_a_reason_whether_committed_or_not(checkout):
    checkout.git("tag", TAG)
    assert checkout.report("gate").json["previous_releases"] == []
    narrow(checkout)
    assert checkout.report("gate").rules == {"weakening-unexplained"}
    checkout.commit()
    [finding] = checkout.report("gate", "--rev", "HEAD").errors
    assert (finding["message"], finding["file"]) == (f"{NARROWED}, since {TAG}", READINESS)
    explain(checkout)
    result = checkout.report("gate")
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (0, ["weakening-explained"])


def test_a_tag_on_the_weakened_commit_itself_is_no_baseline(checkout):
    checkout.git("tag", "v0.0.9")
    narrow(checkout)
    checkout.commit()
    checkout.git("tag", f"{TAG}-rc1")
    assert checkout.report("gate").rules == checkout.report("tag", TAG).rules == {"weakening-unexplained"}


def test_a_release_on_a_branch_that_was_never_merged_is_a_baseline(checkout):
    checkout.git("checkout", "-q", "-b", "release")
    checkout.commit()
    checkout.git("tag", "v0.0.9")
    checkout.git("checkout", "-q", "--orphan", "fresh-start")
    narrow(checkout)
    checkout.commit()
    assert checkout.report("tag", TAG).rules == {"weakening-unexplained"}


@pytest.mark.parametrize("is_explained", [False, True])
def test_a_tag_made_without_the_gate_settles_only_what_it_explained(checkout, is_explained):
    assert checkout.run("tag", f"{TAG}-rc1").code == 0
    narrow(checkout)
    unexplained = (checkout.folder / READINESS).read_text()
    if is_explained:
        explain(checkout)
    checkout.git("tag", f"{TAG}-rc2", checkout.commit())
    (checkout.folder / READINESS).write_text(unexplained)
    checkout.git("tag", f"{TAG}-rc3", checkout.commit())
    checkout.commit()
    assert checkout.report("tag", TAG).rules == (set() if is_explained else {"weakening-unexplained"})


def test_a_later_release_is_no_baseline(checkout):
    narrow(checkout)
    checkout.git("tag", f"{TAG}-rc1", checkout.commit())
    checkout.replace(READINESS, "verbs: [check]", "verbs: surface")
    checkout.git("tag", TAG, checkout.commit())
    assert checkout.report("gate", "--rev", f"{TAG}-rc1").json["findings"] == []


def test_a_reason_left_from_an_earlier_release_explains_nothing(checkout):
    explain(checkout)
    checkout.git("tag", "v0.0.9", checkout.commit())
    narrow(checkout)
    assert checkout.report("gate").rules == {"weakening-unexplained"}


def test_a_revision_spelt_as_a_release_tag_needs_that_tag_s_profile(checkout):
    checkout.replace(READINESS, "default: full", "default: smoke")
    checkout.replace(READINESS, "profiles:", "profiles:\n  smoke: {verbs: [check], corroboration: oracle}")
    checkout.remove_a_receipt()
    checkout.git("tag", TAG, checkout.commit())
    assert checkout.report("gate", "--rev", "HEAD").code == 0
    assert checkout.report("gate", "--rev", TAG).rules == {"cell-missing"}
    assert gate_tag(open_project(open_tree(checkout.folder, None)), TAG).verdict == "fail"


@pytest.mark.parametrize("is_green", [True, False])
def test_the_attestation_binds_the_verdict_to_the_commit_and_the_binary(checkout, tmp_path, is_green):
    failed = [] if is_green else [checkout.remove_a_receipt()]
    head = checkout.commit()
    result = checkout.report("gate", "--rev", "HEAD", "--attest", tmp_path / "statement.json")
    statement = json.loads((tmp_path / "statement.json").read_text())
    [inventory] = checkout.folder.glob("evidence/hosts/*.json")
    binary = json.loads(inventory.read_text())["subject"]["binary"]
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["predicateType"] == "https://in-toto.io/attestation/test-result/v0.1"
    assert [one["digest"] for one in statement["subject"]] == [{"gitCommit": head}, {"sha256": binary}]
    predicate = statement["predicate"]
    assert (predicate["result"], predicate["failedTests"]) == ("PASSED" if is_green else "FAILED", failed)
    assert len(predicate["passedTests"]) == result.json["counts"]["cells_passed"] == 4 - len(failed)
    assert predicate["configuration"][0]["annotations"]["profile"] == "full"


def test_an_attestation_of_a_folder_names_no_commit(checkout, tmp_path):
    shutil.rmtree(checkout.folder / "evidence/hosts")
    assert checkout.run("gate", "--attest", tmp_path / "statement.json").code == 1
    statement = json.loads((tmp_path / "statement.json").read_text())
    assert [subject["name"] for subject in statement["subject"]] == ["evidence"]
    assert statement["predicate"]["result"] == "FAILED"


def test_a_revision_spelt_as_a_release_tag_must_name_the_version(checkout):
    checkout.git("tag", "v9.9.9")
    assert checkout.report("gate", "--rev", "v9.9.9").rules == {"tag-version-mismatch"}
