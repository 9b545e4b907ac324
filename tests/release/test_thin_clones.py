"""A clone that hides the last release cannot show that the contract still requires as much."""

import pytest

from tests.support.git import commit, git
from tests.support.releasing import READINESS, TAG, Checkout


@pytest.fixture
def cloned(checkout, cli, tmp_path):
    """Clones the example, which has released 0.1.0 and measured 0.2.0."""
    assert checkout.run("tag", TAG).code == 0
    checkout.replace("toy.py", "0.1.0", "0.2.0")
    assert [checkout.run(one).code for one in ("derive", "measure")] == [0, 0]
    checkout.commit()
    checkout.git("config", "uploadpack.allowFilter", "true")

    def clone(*options):
        git(tmp_path, "clone", "-q", *options, checkout.folder.as_uri(), "clone")
        return Checkout(tmp_path / "clone", cli)

    return clone


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        ([], set()),
        (["--depth=1"], {"history-shallow"}),
        (["--depth=1", "--no-tags"], {"history-shallow"}),
        (["--no-tags"], {"release-tag-hidden"}),
    ],
)
def test_it_neither_passes_nor_tags(cloned, options, rules):
    clone = cloned(*options)
    assert clone.report("gate").rules == clone.report("tag", "v0.2.0").rules == rules
    assert ("v0.2.0" in clone.git("tag")) is (not rules)


def test_a_version_that_was_measured_and_never_released_is_declared(cloned):
    clone = cloned("--no-tags")
    clone.append(
        READINESS, "weakenings: [{change: 0.1.0 has receipts and no release tag, reason: a trial}]\n"
    )
    commit(clone.folder)
    assert clone.report("tag", "v0.2.0").errors == []


@pytest.mark.parametrize("comment", ["", "# The contract has changed too.\n"])
def test_a_clone_without_old_files_says_how_to_fetch_them(cloned, checkout, comment):
    checkout.append(READINESS, comment)
    checkout.commit()
    clone = cloned("--filter=blob:none")
    result = clone.run("gate")
    assert (result.code, "--filter" in result.stderr, "fatal:" in result.stderr) == (2, True, False)
    clone.git("fetch", "--refetch", "--no-filter")
    assert clone.run("gate").code == 0
