"""This repository as a project: its recorded evidence of the real apr, and its own guarantees."""

import fnmatch
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.git import commit, git, plain_git  # noqa: F401

REPOSITORY = Path(__file__).resolve().parent.parent
READINESS = "contracts/release-readiness.yaml"
ENTRIES = YAML(typ="safe").load(REPOSITORY / READINESS)["known_failures"]

# Python's audit hook sees every process and socket, whichever library asks for it.
WATCHED = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.getaddrinfo", "os.system"):
        print("REACHED", event, file=sys.stderr)
    if event == "subprocess.Popen":
        print("STARTED", *arguments[1], file=sys.stderr)
sys.addaudithook(watch)
from crux_contracts.cli.main import main
main()
"""


def copied_to(folder):
    for name in ("contracts", "evidence", "docs"):
        shutil.copytree(REPOSITORY / name, folder / name)
    for name in ("crux.yaml", "README.md"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


@pytest.fixture
def copy(tmp_path):
    return copied_to(tmp_path)


def test_the_evidence_is_valid(cli):
    result = cli("-C", REPOSITORY, "validate", "--format", "json")
    assert (result.code, result.json["findings"]) == (0, [])
    assert result.json["counts"]["cells_missing"] == 0 < result.json["counts"]["cells_owed"]


def test_a_deleted_receipt_is_named(cli, copy):
    [file] = copy.glob("evidence/receipts/*/*.jsonl")
    *others, last = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(
        b"".join(line for line in others if json.loads(line)["cell"] != json.loads(last)["cell"])
    )
    result = cli("-C", copy, "validate", "--format", "json")
    assert result.code == 1
    assert [one["cell"] for one in result.errors if one["rule"] == "cell-missing"] == [
        json.loads(last)["cell"]
    ]


def test_this_apr_is_tagged_with_its_known_failures(cli, copy):
    commit(copy)
    result = cli("-C", copy, "tag", "apr-v0.72.3", "--format", "json")
    assert (result.code, result.errors) == (0, [])
    assert result.json["counts"]["cells_failed"] == result.json["counts"]["cells_known_failures"] > 0
    message = git(copy, "tag", "--format=%(contents)")
    assert all(entry["shows"] in message for entry in ENTRIES)
    green = [cell["id"] for cell in result.json["cells"] if cell["verdict"] == "GREEN" and cell["model"]]
    routes = ["v1-chat-completions", "v1-completions", "api-chat", "api-generate"]
    for pattern in ("run/*", "chat/*", "code/*", *(f"serve run/*/{route}" for route in routes)):
        assert fnmatch.filter(green, pattern), pattern


@pytest.fixture(scope="module")
def entries(cli, tmp_path_factory):
    """The known failures of an unchanged copy, each with the cells that it covers."""
    folder = copied_to(tmp_path_factory.mktemp("unchanged"))
    return cli("-C", folder, "gate", "--format", "json").json["known_failures"]


def test_with_no_known_failure_each_covered_cell_refuses(cli, copy, entries):
    contract = YAML(typ="safe").load(copy / READINESS)
    del contract["known_failures"]
    YAML().dump(contract, copy / READINESS)
    result = cli("-C", copy, "gate", "--format", "json")
    assert result.code == 1 and all(one["cells"] for one in entries)
    refused = {one["cell"] for one in result.errors if one["rule"] == "cell-failed"}
    assert refused == {cell for one in entries for cell in one["cells"]}


@pytest.mark.parametrize("index", [0, len(ENTRIES) - 1])
def test_a_known_failure_is_needed_and_still_owes_its_receipts(cli, copy, entries, index):
    covered = entries[index]["cells"]
    contract = YAML(typ="safe").load(copy / READINESS)
    del contract["known_failures"][index]
    YAML().dump(contract, copy / READINESS)
    result = cli("-C", copy, "gate", "--format", "json")
    assert (result.code, {one["rule"] for one in result.errors}) == (1, {"cell-failed"})
    assert [one["cell"] for one in result.errors] == covered
    shutil.copy(REPOSITORY / READINESS, copy / READINESS)
    [file] = copy.glob("evidence/receipts/*/*.jsonl")
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(line for line in lines if json.loads(line)["cell"] != covered[0]))
    result = cli("-C", copy, "gate", "--format", "json")
    assert (result.code, [(one["rule"], one["cell"]) for one in result.errors]) == (
        1,
        [("cell-missing", covered[0])],
    )


def test_each_guarantee_has_a_test_that_exists():
    contract = YAML(typ="safe").load(REPOSITORY / "contracts/guarantees-v1.yaml")
    tests = {one["id"]: one["test"] for one in contract["falsification_tests"]}
    assert sorted(one["discharged_by"] for one in contract["proof_obligations"]) == sorted(tests)
    for command in tests.values():
        file, name = command.removeprefix("pytest ").split("::")
        assert f"\ndef {name}(" in (REPOSITORY / file).read_text(), command


@pytest.mark.parametrize("command", ["validate", "plan", "gate", "explain list/lab/-/-/-/-/defaults"])
def test_checking_is_inert(project, command):
    project.config["subject"]["command"] = ["sh", "-c", "echo ran > ran.txt"]
    project.config["hosts"]["lab"]["queue"] = ["sh", "-c", "echo ran > ran.txt"]
    root = project.build().root
    before = {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    words = [sys.executable, "-c", WATCHED, *command.split()]
    done = subprocess.run(words, cwd=root, capture_output=True, text=True, check=True)
    ours = ("STARTED git ", "STARTED /bin/sh -c read group")  # git, and what ends it if we are killed
    assert [line for line in done.stderr.splitlines() if not line.startswith(ours)] == []
    assert {file: file.read_bytes() for file in root.rglob("*") if file.is_file()} == before
