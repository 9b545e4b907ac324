"""The formats as the commands give them."""

import os
import subprocess
import sys

import pexpect
import pytest

from crux_contracts.cli.common import ALL_FORMATS
from tests.support.pages import PROOF, PROOF_CELL, mixed_project


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return mixed_project(tmp_path_factory.mktemp("commands") / "project").root


def test_aprenders_proof_fits_on_one_screen(cli, samples, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    result = cli("-C", samples / "aprender", "gate", *PROOF)
    lines = result.stdout.splitlines()
    assert result.code == 1 and len(lines) <= 32 and max(map(len, lines)) <= 100
    assert PROOF_CELL in result.stdout and "752 x" in result.stdout
    assert lines[-1] == "REFUSED: 795 errors; 768 cells owed, 0 passed, 16 failed, 752 missing"
    rules = cli("-C", samples / "aprender", "gate", *PROOF, "--format", "json").rules
    assert all(f"error[{rule}]" in result.stdout for rule in rules)


@pytest.mark.parametrize("name", ALL_FORMATS)
def test_the_exit_code_does_not_depend_on_the_format(cli, root, tmp_path, name):
    assert cli("-C", root, "gate", "--format", name).code == 1
    assert cli("-C", root, "validate", "crux.yaml", "--format", name).code == 0
    assert (
        cli("-C", root, "gate", "--profile", "absent", "--format", name, "--output", tmp_path / "out").code
        == 2
    )
    assert "there is no profile" in (tmp_path / "out").read_text()


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(tmp_path, no_color, coloured):
    (tmp_path / "a.yaml").write_text("")
    command = [sys.executable, "-m", "crux_contracts", "validate", "a.yaml"]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    output = pexpect.spawn(command[0], command[1:], cwd=tmp_path, env=environment, timeout=120).read()
    assert b"error[file-empty]" in output and (b"\x1b[" in output) == coloured


def test_a_pipe_that_is_not_utf_8_gets_escapes_and_no_colour(tmp_path):
    (tmp_path / "a.yaml").write_text("日本: 1\n日本: 2\n", encoding="utf-8")
    command = [sys.executable, "-m", "crux_contracts", "validate", "a.yaml"]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False)
    assert result.returncode == 1 and b"\\u65e5" in result.stdout and b"\x1b" not in result.stdout
