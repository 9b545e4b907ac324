import shutil
import subprocess

import pytest

from tests.support.needs import need
from tests.support.releasing import READINESS, TAG


def trailers(checkout):
    return dict(line.split(": ", 1) for line in checkout.git("tag", "--format=%(trailers)").splitlines())


def test_the_tag_is_annotated_with_the_profile_the_counts_and_the_evidence(checkout):
    result = checkout.report("tag", TAG)
    assert (result.code, result.json["tagged"]) == (0, True)
    assert checkout.git("cat-file", "-t", TAG) == "tag"
    assert checkout.git("rev-parse", f"{TAG}^{{}}") == checkout.git("rev-parse", "HEAD")
    said = trailers(checkout)
    assert (said["Crux-Profile"], said["Crux-Cells-Owed"], said["Crux-Cells-Passed"]) == ("full", "4", "4")
    assert said["Crux-Evidence"] == f"sha256:{checkout.report('gate').json['digests']['evidence']}"
    checkout.append("evidence/models/supported.yaml", "# edited\n")
    assert checkout.report("gate").json["digests"]["evidence"] not in said["Crux-Evidence"]


def test_the_first_matching_rule_says_the_profile(checkout):
    checkout.replace(READINESS, "profiles:", "profiles:\n  smoke: {verbs: [check], corroboration: oracle}")
    checkout.replace(READINESS, "tags:", 'tags:\n  - {pattern: "v*-rc*", profile: smoke}')
    checkout.remove_a_receipt()
    checkout.commit()
    assert checkout.report("tag", TAG).rules == {"cell-missing"}
    assert checkout.report("tag", f"{TAG}-rc1").code == 0
    said = trailers(checkout)
    assert (said["Crux-Profile"], said["Crux-Not-Measured"]) == ("smoke", "1 of full")


@pytest.mark.parametrize(
    ("rule", "name", "change", "is_committed"),
    [
        ("cell-missing", TAG, lambda one: one.remove_a_receipt(), True),
        ("cell-stale", TAG, lambda one: one.append("toy.py", "# edited\n"), True),
        ("tag-tree-dirty", TAG, lambda one: one.append(READINESS, "# edited\n"), False),
        ("tag-tree-dirty", TAG, lambda one: one.append("new.py", ""), False),
        ("tag-version-mismatch", "v0.1.1", lambda one: None, False),
        ("tag-not-a-release", "0.1.0", lambda one: None, False),
        (
            "tag-profile-missing",
            TAG,
            lambda one: one.replace(READINESS, "profile: full", "profile: ful"),
            True,
        ),
        ("tag-project-missing", TAG, lambda one: (one.folder / "crux.yaml").unlink(), True),
        ("file-missing", TAG, lambda one: (one.folder / READINESS).unlink(), True),
    ],
)
def test_no_tag_is_made(checkout, rule, name, change, is_committed):
    change(checkout)
    if is_committed:
        checkout.commit()
    result = checkout.report("tag", name)
    assert (result.code, result.rules, checkout.git("tag")) == (1, {rule}, "")


def test_receipts_that_git_ignores_are_not_in_the_release(checkout):
    checkout.append(".git/ignore", "*.jsonl\n")
    checkout.git("config", "core.excludesFile", checkout.folder / ".git/ignore")
    checkout.git("rm", "-q", "--cached", "*.jsonl")
    checkout.commit()
    assert checkout.report("gate").code == 0
    assert checkout.report("tag", TAG).rules == {"cell-missing"}


def test_an_existing_tag_is_not_moved(checkout):
    checkout.git("tag", TAG, "HEAD~")
    assert checkout.report("tag", TAG).rules == {"tag-exists"}


@pytest.mark.parametrize("name", ["v0.1.0 x", "v..0.1.0", "-d", "a//v0.1.0"])
def test_a_name_that_git_does_not_allow_is_declined(checkout, name):
    assert checkout.run("tag", "--", name).code == 2


def test_receipts_may_come_from_outside_the_commit(checkout):
    shutil.move(checkout.folder / "evidence/receipts", checkout.folder.with_name("artifacts"))
    checkout.commit()
    assert checkout.report("tag", TAG).rules == {"cell-missing"}
    shutil.move(checkout.folder.with_name("artifacts"), checkout.folder / "artifacts")
    assert checkout.report("tag", TAG, "--receipts", "artifacts").code == 0


def test_signing_is_left_to_git(checkout, tmp_path):
    need(shutil.which("ssh-keygen"), "ssh-keygen", "ssh-keygen is not installed")
    checkout.git("config", "gpg.format", "ssh")
    checkout.git("config", "user.signingKey", tmp_path / "key")
    assert (checkout.run("tag", TAG, "--sign").code, checkout.git("tag")) == (2, "")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    assert checkout.run("tag", TAG, "--sign").code == 0
    (tmp_path / "signers").write_text(f"test@example.invalid {(tmp_path / 'key.pub').read_text()}")
    checkout.git("-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}", "verify-tag", TAG)
