"""Our own CPU time in `measure` and `check`, beside that of the engines which they start."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks import runner
from benchmarks.metered import llama_server, outcome, run

_MOST_SHARE = 0.03
_MOST_SHARE_ON_ECHO = 0.5


def lines(work: Path) -> Iterator[str]:
    if "CRUX_MODELS" not in os.environ:
        yield "| `measure` and `check` | | the engines | need `. .engines/env` | | |"
        return
    for folder in ("warm-up", "measured"):  # the first compiles the modules and digests the engines' files
        runner.write_release(work / folder, "1.0.0", list(runner.PINS), 1)
        line = _line("`measure`, 11 cells on three engines", work / folder, ["measure"], (0,))
    yield line
    command = llama_server(Path(os.environ["CRUX_MODELS"]) / runner.MODEL, "-t", "1")
    yield _line("`check` of llama.cpp's server", work, ["check", command, "--api", "chat"], (0, 1))
    words = ["check", llama_server(), "--jobs", "1"]  # The time of a second job would count as the engine's.
    yield _line("`check` of it with the echo model", work, words, (0, 1), _MOST_SHARE_ON_ECHO)


def _line(
    label: str, folder: Path, words: list[str], statuses: tuple[int, ...], aim: float = _MOST_SHARE
) -> str:
    """`check` exits 1 if the server fails a check, which is no fault of the measurement."""
    done = run(folder, *words, statuses=statuses)
    ours, theirs = done.own_s, done.engines_s
    costs = f"{ours:.2f} s | the engines | {theirs:.1f} s"
    return f"| {label} | {costs} | {ours / theirs:.3f} | {aim}: {outcome(ours < aim * theirs)} |"
