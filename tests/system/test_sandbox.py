import shutil
import socket

import pytest

from crux_contracts.system.sandbox import run_tests
from tests.support.needs import need

ADD = "def add(a, b):\n    return a + b\n"
TESTS = "assert add(2, 3) == 5\nassert add(-4, 4) == 0"


@pytest.fixture(params=["bwrap", "unshare"])
def tool(request, tmp_path, monkeypatch):
    """Leaves one sandbox tool on the PATH."""
    program = shutil.which(request.param)
    need(program, request.param, f"{request.param} is not installed")
    (tmp_path / request.param).symlink_to(program)
    monkeypatch.setenv("PATH", str(tmp_path))
    need(outcome(ADD) != "sandbox_unavailable", request.param, "this machine forbids namespaces")


def outcome(code, tests=TESTS, timeout_s=30):
    return run_tests(code, "add", tests, timeout_s).outcome


@pytest.mark.usefixtures("tool")
class TestWithASandbox:
    def test_a_right_program_passes_whatever_it_prints(self):
        assert outcome(ADD + "import math, tempfile\ntempfile.mkstemp()\nprint('x' * 3_000_000)") == "passed"

    def test_a_wrong_program_names_the_test_that_failed(self):
        tested = run_tests("def add(a, b):\n    return abs(a) + b", "add", TESTS, 30)
        assert tested == ("tests_failed", "AssertionError at `assert add(-4, 4) == 0`")

    def test_the_entry_must_be_defined(self):
        assert outcome("def plus(a, b):\n    return a + b") == "entry_not_defined"

    @pytest.mark.parametrize("ending", ["import sys; sys.exit(0)", "import os; os._exit(0)", "def ("])
    def test_an_early_end_is_no_pass(self, ending):
        assert outcome(ADD + ending) == "tests_failed"

    def test_time_is_limited(self):
        assert outcome(ADD + "import time; time.sleep(60)", timeout_s=1) == "tests_timeout"

    @pytest.mark.parametrize("greed", ["bytes(2 << 30)", "open('big', 'wb').write(bytes(32 << 20))"])
    def test_memory_and_file_size_are_limited(self, greed):
        assert outcome(ADD + greed) == "tests_failed"

    def test_a_server_of_ours_cannot_be_reached(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
            assert outcome(ADD + connect) == "tests_failed"

    def test_the_users_files_and_environment_are_out_of_reach(self, tmp_path, monkeypatch):
        monkeypatch.setenv("CRUX_TEST_KEY", "secret")
        own = tmp_path / "notes.txt"
        own.write_text("mine")
        assert outcome(ADD + f"open({str(own)!r}, 'w').write('gone')") == "tests_failed"
        assert own.read_text() == "mine"
        unseen = f"assert not os.path.exists({str(own)!r}) and 'CRUX_TEST_KEY' not in os.environ"
        read_only = "assert os.statvfs(os.__file__).f_flag & os.ST_RDONLY"
        assert outcome(ADD, f"import os\n{unseen}\n{read_only}") == "passed"


def test_without_a_sandbox_nothing_is_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    trace = tmp_path / "ran"
    assert outcome(ADD + f"open({str(trace)!r}, 'w')") == "sandbox_unavailable"
    assert not trace.exists()


def test_a_tool_that_cannot_make_a_sandbox_is_named(tmp_path, monkeypatch):
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run_tests(ADD, "add", TESTS, 5) == ("sandbox_unavailable", "bwrap cannot make a sandbox here")
