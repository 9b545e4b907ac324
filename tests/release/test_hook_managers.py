"""`hooks install` beside programs that own the hooks. They are test doubles, and the pushes are real."""

import shutil
import sys

import pytest

from tests.support.git import git, write
from tests.support.releasing import TAG

LOADS_HUSKY_8 = '#!/usr/bin/env sh\n. "$(dirname -- "$0")/_/husky.sh"\n\n'


def set_up_husky(checkout, version):
    """Writes `_` anew, as `npm install` does. Both versions run the user's hook with `sh -e`."""
    generated = checkout.folder / ".husky/_"
    shutil.rmtree(generated, ignore_errors=True)
    if version == 8:
        write(generated, {"husky.sh": '[ -n "$again" ] || { again=1 sh -e "$0" "$@"; exit; }\n'})
    else:
        write(generated, {"pre-push": '#!/bin/sh\nexec sh -e "${0%/_/*}/pre-push" "$@"\n'})
        (generated / "pre-push").chmod(0o755)
    write(generated, {".gitignore": "*"})
    checkout.git("config", "core.hooksPath", ".husky" if version == 8 else ".husky/_")


@pytest.mark.parametrize("version", [8, 9])
def test_the_gate_outlasts_husky_and_the_users_hook_keeps_its_input(checkout, tmp_path, version):
    seen = tmp_path / "seen"
    write(checkout.folder, {".husky/pre-push": LOADS_HUSKY_8 * (version == 8) + f'cat >> "{seen}"\nexit 0\n'})
    set_up_husky(checkout, version)
    checkout.install("client")
    assert checkout.report("hooks", "install").json["findings"] == []
    set_up_husky(checkout, version)
    head = checkout.commit()
    assert checkout.git("ls-files", ".husky").split() == [".husky/crux-contracts.sh", ".husky/pre-push"]
    assert sys.executable not in (checkout.folder / ".husky/crux-contracts.sh").read_text()

    checkout.git("tag", TAG)
    checkout.git("tag", "v9.9.9")
    assert checkout.push("v9.9.9").returncode != 0
    pushed = checkout.push(TAG)
    assert (pushed.returncode, pushed.stdout.count("PASS"), checkout.push(TAG).returncode) == (0, 1, 0)
    assert seen.read_text() == f"refs/tags/{TAG} {head} refs/tags/{TAG} {'0' * 40}\n"


def test_a_clone_is_guarded_both_before_and_after_husky_is_set_up_in_it(checkout):
    write(checkout.folder, {".husky/pre-commit": "true\n"})
    checkout.install("client")
    checkout.git("tag", "v9.9.9")
    assert "tag-version-mismatch" in checkout.push("v9.9.9").stdout
    set_up_husky(checkout, 9)
    assert "tag-version-mismatch" in checkout.push("v9.9.9").stdout
    assert git(checkout.remote, "tag") == ""


@pytest.mark.parametrize(
    ("files", "hooks_path", "is_warned"),
    [
        ({"lefthook.yml": ""}, None, True),
        ({"package.json": '{"simple-git-hooks": {}}'}, None, True),
        ({".git/hooks/pre-push": "#!/bin/sh\n# overcommit\n"}, None, True),
        ({".gitignore": "generated\n"}, "generated/hooks", True),
        ({".pre-commit-config.yaml": "", "package.json": "{}"}, None, False),
        ({}, ".githooks", False),
    ],
)
def test_a_hook_that_another_program_may_replace_is_warned_of(checkout, files, hooks_path, is_warned):
    write(checkout.folder, files)
    if hooks_path:
        checkout.git("config", "core.hooksPath", hooks_path)
    result = checkout.report("hooks", "install")
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (
        0,
        ["hook-may-be-replaced"] * is_warned,
    )
