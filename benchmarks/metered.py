"""One run of the command line, with our own CPU time apart from that of the engines which it starts."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

# Every engine is stopped and waited for before the command ends, so its time is the children's.
# `ru_maxrss` would start at the parent's peak, and VmHWM does not.
_METERED = r"""
import atexit, os, re, sys

@atexit.register
def costs():
    peak = int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) / 1024
    print(sum(os.times()[:2]), sum(os.times()[2:4]), peak, file=sys.stderr)

from crux_contracts.cli.main import main
main()
"""


class Run(NamedTuple):
    wall_s: float
    own_s: float
    engines_s: float
    own_mib: float
    printed: str

    @property
    def report(self) -> dict[str, Any]:
        """Of a run with `--format json`."""
        return json.loads(self.printed)


def run(folder: Path, *words: str | Path, statuses: tuple[int, ...] = (0,), cores: int | None = None) -> Run:
    """It must end with one of `statuses`, so that a quick failure is never taken for speed."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "--cpu-list", allowed, sys.executable, "-c", _METERED, *words]
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    wall_s = time.monotonic() - started
    if done.returncode not in statuses:
        sys.exit(f"{shlex.join(map(str, words))}: exit {done.returncode}\n{done.stdout}{done.stderr}")
    own_s, engines_s, own_mib = map(float, done.stderr.splitlines()[-1].split())
    return Run(wall_s, own_s, engines_s, own_mib, done.stdout)


def llama_server(model: str | Path = "{model}", *flags: str) -> str:
    """The command of the current llama.cpp's server."""
    server = Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"]) / "llama-server"
    return shlex.join([str(server), "-m", str(model), "--port", "{port}", *flags])


def outcome(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
