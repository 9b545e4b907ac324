import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = [str(Path(sys.executable).with_name("crux-contracts"))]


@pytest.mark.parametrize("program", [SCRIPT, [sys.executable, "-m", "crux_contracts"]], ids=["script", "-m"])
def test_ctrl_c_during_the_first_imports_prints_no_traceback(tmp_path, program):
    (tmp_path / "click.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    (tmp_path / "sitecustomize.py").write_text(  # a test run in the background inherits SIG_IGN
        "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([*program, "--help"], env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (130, "interrupted\n")
