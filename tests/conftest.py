import contextlib
import gc
import io
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from crux_contracts.cli.main import run
from crux_contracts.rules import catalogue
from tests.support.needs import need

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        report = json.loads(self.stdout)
        assert {finding["rule"] for finding in report.get("findings", [])} <= set(catalogue())
        return report

    @property
    def errors(self):
        return [finding for finding in self.json["findings"] if finding["severity"] == "error"]

    @property
    def rules(self):
        """The rules of the errors."""
        return {finding["rule"] for finding in self.errors}


def pytest_configure():
    # The rate that the command sets for itself. The tests call it in this process.
    gc.set_threshold(100_000)
    # In each process that imports numpy, its other threads would spin for a while. The cores are busy anyway.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_finish():
    """What is loaded by now stays to the end, and the collector need not walk it again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CRUX_DEBUG", "1")
    monkeypatch.setenv("CRUX_CACHE", str(tmp_path_factory.getbasetemp() / "crux-cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(scope="session")
def cli():
    """Runs a command line in this process: `cli("-C", folder, "gate", "--format", "json").rules`."""

    def invoke(*arguments):
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(Path.cwd()),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            code = run([os.fspath(argument) for argument in arguments])
        return Result(code, stdout.getvalue(), stderr.getvalue())

    return invoke


@pytest.fixture(scope="session")
def shared():
    """The reference material beside the checkout, which holds other people's files."""
    folder = REPOSITORY.parent / "shared"
    need((folder / "samples").is_dir(), "samples", "there is no ../shared beside the checkout")
    return folder


@pytest.fixture(scope="session")
def samples(shared):
    return shared / "samples"


@pytest.fixture
def current_llama_cpp(monkeypatch):
    """For a test that any llama.cpp will serve. The pinned build has no AVX, and takes five times as long."""
    folder = os.environ.get("CRUX_TEST_CURRENT_LLAMA_CPP")
    need(folder, "engines", "the current llama.cpp is not built; run `make engines`, then `. .engines/env`")
    monkeypatch.setenv("CRUX_LLAMA_CPP_BIN", folder)


@pytest.fixture
def project(tmp_path):
    """A project yet to be built: change it, then call `build()`."""
    from tests.support.project import ProjectDouble

    return ProjectDouble(tmp_path / "project")


@pytest.fixture
def judged(cli, project):
    """Runs a command on `project` and asks for JSON."""
    return lambda *arguments: cli("-C", project.root, *arguments, "--format", "json")


@pytest.fixture
def pair(tmp_path, monkeypatch, cli):
    """A project with a subject and a baseline, both test doubles."""
    from tests.support.comparing import Comparing

    return Comparing(tmp_path, monkeypatch, cli)


@pytest.fixture
def tiny(tmp_path, monkeypatch, cli):
    """A project that owes `architectures`, on test doubles."""
    from tests.support.tiny import TinyLab

    return TinyLab(tmp_path, monkeypatch, cli)


@pytest.fixture
def program(tmp_path, monkeypatch, cli):
    """A project whose subject is a plain program with a command, a chat and a server: a test double."""
    from tests.support.program import ProgramLab

    return ProgramLab(tmp_path, monkeypatch, cli)
