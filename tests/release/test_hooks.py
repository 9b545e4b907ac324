"""Real pushes to a bare remote."""

import shutil

import pytest

from crux_contracts.release.hooks import Update, judge_push, read_updates
from crux_contracts.system.git import Repository
from tests.support.git import attempt, commit, git, write
from tests.support.releasing import READINESS, TAG

either_hook = pytest.mark.parametrize("side", ["client", "server"])
RULES = 'tags:\n  - {pattern: "v*", profile: full}\n'


def judged(checkout, name, revision="HEAD"):
    """The rules by which a hook refuses this tag, or None if it leaves the tag alone."""
    update = Update(f"refs/tags/{name}", checkout.git("rev-parse", revision))
    for one in judge_push(Repository.find(checkout.folder), [update], None):
        return {finding.rule for finding in one.report.findings if finding.severity == "error"}
    return None


def hook(folder, name, body):
    write(folder, {name: f"#!/bin/sh\n{body}\n"})
    (folder / name).chmod(0o755)


@either_hook
def test_a_gated_tag_is_pushed_and_a_plain_one_on_bad_evidence_is_not(checkout, side):
    checkout.install(side)
    green = checkout.git("rev-parse", "HEAD")
    cell = checkout.remove_a_receipt()
    checkout.git("tag", TAG, checkout.commit())
    assert checkout.push("main").returncode == 0

    refused = checkout.push(TAG)  # its commit is on the remote already
    assert refused.returncode != 0
    assert cell in refused.stdout + refused.stderr

    checkout.git("checkout", "-q", green)
    checkout.append("toy.py", "# edited\n")
    checkout.git("tag", "-f", "-a", "-m", "Crux-Profile: full", TAG, checkout.commit())
    refused = checkout.push(TAG)
    assert "changed toy.py" in refused.stdout + refused.stderr
    assert checkout.remote_tags() == []

    checkout.git("tag", "-d", TAG)
    checkout.git("checkout", "-q", green)
    assert checkout.run("tag", TAG).code == 0
    checkout.git("checkout", "-q", "main")
    assert checkout.push(TAG).returncode == 0
    assert checkout.remote_tags() == [TAG]


@either_hook
def test_a_branch_and_two_tags_in_one_push_are_each_judged_at_their_own_commit(checkout, side):
    checkout.install(side)
    checkout.git("tag", f"{TAG}-rc1")
    checkout.remove_a_receipt()
    checkout.git("tag", "nightly", checkout.commit())
    pushed = checkout.push("main", f"{TAG}-rc1", f"nightly:refs/tags/{TAG}", "nightly")
    said = pushed.stdout + pushed.stderr
    assert (pushed.returncode, said.count("PASS"), said.count("REFUSED")) == (1, 1, 1)
    assert checkout.remote_tags() == (["nightly", f"{TAG}-rc1"] if side == "server" else [])


def test_the_server_holds_against_no_verify_and_against_code_in_the_commit(checkout):
    checkout.install("server")
    write(checkout.folder, {"crux_contracts/__main__.py": "", "crux_contracts/__init__.py": ""})
    checkout.git("tag", TAG, checkout.commit())
    assert checkout.push("--no-verify", TAG).returncode != 0
    assert checkout.run("hooks", "install").code == 0
    assert "release tag" in checkout.push(TAG).stdout
    assert checkout.remote_tags() == []


def test_other_refs_and_deletions_are_left_alone(checkout):
    checkout.remove_a_receipt()
    head = checkout.commit()
    zero = "0" * 40
    lines = f"HEAD@{{1 day ago}} {head} refs/heads/v0.1.0 {zero}\n(delete) {zero} refs/tags/{TAG} {head}\n"
    updates = read_updates(lines)
    assert [update.ref for update in updates] == ["refs/heads/v0.1.0", f"refs/tags/{TAG}"]
    assert list(judge_push(Repository.find(checkout.folder), updates, None)) == []
    assert judged(checkout, "nightly") is None


def test_a_name_must_agree_with_the_version_and_point_at_a_commit(checkout):
    assert judged(checkout, "v0.2.0") == {"tag-version-mismatch"}
    assert judged(checkout, TAG, "HEAD^{tree}") == {"tag-project-missing"}


@pytest.mark.parametrize(
    ("escape", "rule"),
    [
        (lambda one: one.git("rm", "-q", "crux.yaml"), "tag-project-missing"),
        (lambda one: one.git("rm", "-qrf", "crux.yaml", "contracts", "evidence"), "tag-project-missing"),
        (lambda one: one.git("rm", "-q", READINESS), "file-missing"),
        (lambda one: one.replace(READINESS, 'pattern: "', 'pattern: "never-'), "cell-missing"),
        (lambda one: one.replace(READINESS, "tags:\n  -", "#"), "cell-missing"),
        (lambda one: one.replace(READINESS, "tags:", "tag:"), "key-unknown"),
    ],
)
def test_a_commit_cannot_escape_its_rules(checkout, escape, rule):
    checkout.replace(READINESS, '"v*"', '"release-*"')
    checkout.commit()
    escape(checkout)
    if (checkout.folder / "evidence").exists():
        checkout.remove_a_receipt()
    checkout.commit()
    checkout.commit()
    assert judged(checkout, "release-0.1.0") == {rule}


def test_a_commit_with_no_past_is_held_to_the_rules_of_head(checkout):
    checkout.replace(READINESS, '"v*"', '"release-*"')
    checkout.commit()
    orphan = checkout.git(
        "commit-tree", "-m", "empty", checkout.git("hash-object", "-t", "tree", "/dev/null")
    )
    assert judged(checkout, "release-0.1.0", orphan) == {"tag-project-missing"}


def test_without_rules_a_v_tag_needs_the_default_profile(checkout, tmp_path):
    checkout.replace(READINESS, RULES, "")
    checkout.remove_a_receipt()
    shutil.rmtree(checkout.folder / ".git")
    checkout.commit()
    assert judged(checkout, TAG) == {"cell-missing"}
    shutil.rmtree(checkout.folder)
    commit(write(checkout.folder, {"file": ""}))
    assert judged(checkout, TAG) == {"tag-project-missing"}


def test_a_pattern_lapses_once_a_release_has_been_made_without_it(checkout):
    checkout.git("tag", "v0.0.9")
    checkout.replace(READINESS, '"v*"', '"release-*"')
    checkout.commit()
    assert judged(checkout, "release-0.1.0") == {"weakening-unexplained"}
    checkout.append(
        READINESS, "weakenings:\n  - change: tags like v* are no longer all releases\n    reason: Renamed.\n"
    )
    checkout.commit()
    assert checkout.run("tag", "release-0.1.0").code == 0
    checkout.commit()
    assert judged(checkout, "vendor-drop") is None


def test_a_hook_that_was_there_keeps_its_name_its_neighbours_its_input_and_its_say(checkout, tmp_path):
    hooks = checkout.folder / ".git/hooks"
    hook(hooks, "pre-push", 'exec "$(dirname "$0")/dispatch" "$(basename "$0")" "$@"')
    hook(hooks, "dispatch", f'{{ echo "$1 $2"; cat; }} >> "{tmp_path}/seen"; test ! -e "{tmp_path}/veto"')
    checkout.install("client")
    assert checkout.run("hooks", "install").code == 0
    checkout.git("tag", "v9.9.9")
    head = checkout.git("rev-parse", "HEAD")
    assert checkout.push("v9.9.9").returncode != 0
    assert (tmp_path / "seen").read_text().splitlines() == [
        f"pre-push {checkout.remote}",
        f"refs/tags/v9.9.9 {head} refs/tags/v9.9.9 {'0' * 40}",
    ]
    assert checkout.push("main").returncode == 0
    (tmp_path / "veto").touch()
    assert checkout.push("main:other").returncode != 0
    assert list(hooks.parent.glob("hooks.*")) == []


def test_a_hook_manager_that_adopts_ours_makes_no_loop(checkout, tmp_path):
    hooks = checkout.folder / ".git/hooks"
    checkout.install("client")
    (hooks / "pre-push").rename(hooks / "pre-push.legacy")
    hook(hooks, "pre-push", f'echo ran >> "{tmp_path}/seen"; exec "$(dirname "$0")/pre-push.legacy" "$@"')
    assert checkout.run("hooks", "install").code == 0
    assert checkout.push("main").returncode == 0
    assert (tmp_path / "seen").read_text() == "ran\n"


def test_without_the_gate_tags_are_refused_and_branches_are_not(checkout, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "removed"))
    checkout.install("client")
    hook(tmp_path / "bin", "crux-contracts", "exit 127")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    checkout.git("tag", TAG)
    assert (checkout.push("main").returncode, checkout.push(TAG).returncode) == (0, 1)


def test_a_server_hook_for_a_subfolder_with_receipts_from_outside(checkout, cli, tmp_path):
    top = tmp_path / "top"
    shutil.copytree(checkout.folder, top / "engine", ignore=shutil.ignore_patterns(".git"))
    artifacts = shutil.move(top / "engine/evidence/receipts", tmp_path / "artifacts")
    git(top, "tag", TAG, commit(top))
    git(tmp_path, "init", "-q", "--bare", checkout.remote)
    install = ["-C", checkout.remote, "hooks", "install", "--server", "--project", "engine"]
    assert cli(*install).code == 0
    assert "has no receipt" in attempt(top, "push", checkout.remote, TAG).stderr
    assert cli(*install, "--receipts", artifacts).code == 0
    assert attempt(top, "push", checkout.remote, TAG).returncode == 0


def test_installing_where_it_would_guard_nothing_or_too_much_is_declined(checkout, cli, tmp_path):
    git(tmp_path, "init", "-q", "--bare", checkout.remote)
    assert cli("-C", tmp_path, "hooks", "install").code == 2
    assert cli("-C", checkout.remote, "hooks", "install").code == 2
    assert checkout.run("hooks", "install", "--server").code == 2
    assert cli("-C", checkout.folder / "contracts", "hooks", "install").code == 2
    checkout.git("config", "core.hooksPath", tmp_path / "everyone")
    assert checkout.run("hooks", "install").code == 2
    checkout.git("config", "core.hooksPath", ".hooks")
    assert checkout.report("hooks", "install").json["hook"] == str(checkout.folder / ".hooks/pre-push")
