"""The example project in a real repository, measured for real, and a bare remote to push it to."""

import shutil

import pytest

from tests.support.git import attempt, commit, git

TAG = "v0.1.0"
READINESS = "contracts/release-readiness.yaml"
RECEIPTS = "evidence/receipts/0.1.0"

_measured = []


class Checkout:
    def __init__(self, folder, cli):
        self.folder = folder
        self.remote = folder.with_name("remote.git")
        self._cli = cli

    def run(self, *arguments):
        return self._cli("-C", self.folder, *arguments)

    def report(self, *arguments):
        return self.run(*arguments, "--format", "json")

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def commit(self):
        return commit(self.folder)

    def replace(self, path, old, new):
        file = self.folder / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def append(self, path, text):
        with (self.folder / path).open("a") as stream:
            stream.write(text)

    def remove_a_receipt(self):
        """Returns the cell that has lost it."""
        [file] = (self.folder / RECEIPTS).glob("*.jsonl")
        lines = file.read_text().splitlines(keepends=True)
        file.write_text("".join(line for line in lines if '"vocab/' not in line))
        return "vocab/local/-/-/-/-/defaults"

    def install(self, side):
        git(self.folder.parent, "init", "-q", "--bare", self.remote)
        where, flags = (self.remote, ["--server"]) if side == "server" else (self.folder, [])
        result = self._cli("-C", where, "hooks", "install", *flags)
        assert result.code == 0, result.stderr

    def push(self, *refs):
        return attempt(self.folder, "push", self.remote, *refs)

    def remote_tags(self):
        return git(self.remote, "tag").split()


@pytest.fixture
def checkout(cli, tmp_path, tmp_path_factory):
    """`init --example`, commit, `measure`, commit. Import this into a test module, with `plain_git`."""
    if not _measured:
        folder = tmp_path_factory.mktemp("measured") / "example"
        assert cli("init", "--example", folder).code == 0
        commit(folder)
        assert cli("-C", folder, "measure").code == 0
        commit(folder)
        _measured.append(folder)
    return Checkout(shutil.copytree(_measured[0], tmp_path / "caf\u00e9 checkout"), cli)
