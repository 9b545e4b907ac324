"""Our own CPU time in `measure` and `check`, beside that of the engines which they start."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import runner

_MOST_SHARE = 0.03
_MOST_SHARE_ON_ECHO = 0.5

# Every engine is stopped and waited for before the command ends, so its time is the children's.
_METERED = """
import atexit, os, sys
atexit.register(lambda: print(sum(os.times()[:2]), sum(os.times()[2:4]), file=sys.stderr))
from crux_contracts.cli.main import main
main()
"""


def lines(work: Path) -> Iterator[str]:
    if "CRUX_MODELS" not in os.environ:
        yield "| `measure` and `check` | | the engines | need `. .engines/env` | | |"
        return
    for folder in ("warm-up", "measured"):  # the first compiles the modules and digests the engines' files
        runner.write_release(work / folder, "1.0.0", list(runner.PINS), 1)
        line = _line("`measure`, 11 cells on three engines", work / folder, ["measure"], (0,))
    yield line
    server = Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"]) / "llama-server"
    model = Path(os.environ["CRUX_MODELS"]) / runner.MODEL
    command = shlex.join([str(server), "-m", str(model), "--port", "{port}", "-t", "1"])
    yield _line("`check` of llama.cpp's server", work, ["check", command, "--api", "chat"], (0, 1))
    command = shlex.join([str(server), "-m", "{model}", "--port", "{port}"])
    words = ["check", command, "--jobs", "1"]  # The time of a second job would count as the engine's.
    yield _line("`check` of it with the echo model", work, words, (0, 1), _MOST_SHARE_ON_ECHO)


def _line(
    label: str, folder: Path, words: list[str], statuses: tuple[int, ...], aim: float = _MOST_SHARE
) -> str:
    """`check` exits 1 if the server fails a check, which is no fault of the measurement."""
    command = [sys.executable, "-c", _METERED, *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in statuses:
        sys.exit(f"{label}: exit {done.returncode}\n{done.stdout}{done.stderr}")
    ours, theirs = map(float, done.stderr.splitlines()[-1].split())
    outcome = "met" if ours < aim * theirs else "**missed**"
    costs = f"{ours:.2f} s | the engines | {theirs:.1f} s"
    return f"| {label} | {costs} | {ours / theirs:.3f} | {aim}: {outcome} |"
