"""Whole processes beside their peers: median CPU time and peak memory. Run it with `make bench`.

Each side of a row runs in turn, so a change in the machine's load falls on both. A peer that is not on the
PATH (conftest, check-jsonschema) is said to be absent, and no ratio is given.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import each_request, own_share, templates, tenfold, waits, workloads
from benchmarks.workloads import BENCH, MODELS_FOR, REPOSITORY
from crux_contracts.project import paths

SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# A child's peak memory starts at its parent's, so a small parent starts it and reports on it.
_METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


class Command(NamedTuple):
    """`status` is how it must end, so that a quick failure is never taken for speed."""

    label: str
    words: list[str | Path]
    folder: Path = REPOSITORY
    status: int = 0
    most_runs: int = 99


class Row(NamedTuple):
    ours: Command
    peer: Command
    most_ratio: float | None
    most_mib: float | None = None
    most_memory_ratio: float | None = None


def cost(command: Command) -> tuple[float, float]:
    meter = [sys.executable, "-S", "-c", _METER, *command.words]
    printed = subprocess.check_output(meter, cwd=command.folder, env={**os.environ, "PATH": SEARCH_PATH})
    status, seconds, mib = map(float, printed.split())
    if status != command.status:
        sys.exit(f"{command.label}: exit {status:.0f} where {command.status} was expected")
    return seconds, mib


def crux(label: str, folder: Path, *words: str, status: int = 0) -> Command:
    return Command(label, ["crux-contracts", *words], folder, status)


def conftest(work: Path, size: int) -> Command:
    workloads.peer_inputs(work, size)
    rego = ["conftest", "test", "--no-color", "-p", BENCH / "gate.rego", f"gate-{size}.json"]
    return Command("conftest", rego, work, status=1)


def native_rows(work: Path) -> Iterator[Row]:
    own = work / "own"
    workloads.own_release(own, MODELS_FOR[15_000])
    gate = crux("`gate`, 15,000 cells", own, "gate")
    yield Row(gate, conftest(work, 15_000), 1.5, most_mib=150)
    workloads.with_past_releases(own, work / "past", 30)
    for label, flags, most in (("", (), 1.2), (" as JSON", ("--format", "json"), 2.0)):
        past = crux(f"`gate`{label}, 15,000 cells, 30 past releases", work / "past", "gate", *flags)
        yield Row(past, crux("itself with none", own, "gate", *flags), most, most_memory_ratio=1.2)
    shutil.rmtree(work / "past")
    commits = workloads.two_releases(own, work / "two")
    diff = crux("`diff` of two releases of 15,000 cells", work / "two", "diff", *commits)
    yield Row(diff, gate._replace(label="`gate`"), 2.5)


def large_rows(work: Path) -> Iterator[Row]:
    workloads.own_release(work / "large", MODELS_FOR[150_000])
    yield Row(
        crux("`gate`, 150,000 cells", work / "large", "gate"), conftest(work, 150_000), 1.0, most_mib=800
    )


def aprender_rows(work: Path) -> Iterator[Row]:
    green, empty = {}, {}
    for size, models in MODELS_FOR.items():
        flags = workloads.upstream_release(work / f"green-{size}", models)
        workloads.upstream_release(work / f"empty-{size}", models, rows=False)
        label = f"`gate`, {size:,} cells, aprender's layout"
        green[size] = crux(label, work / f"green-{size}", "gate", *flags)
        empty[size] = crux(f"{label}, all missing", work / f"empty-{size}", "gate", *flags, status=1)
    yield Row(green[15_000], conftest(work, 15_000), 1.0)
    whole = [sys.executable, BENCH / "gate.py", "pyshacl", "gate-15000.json"]
    yield Row(green[15_000], Command("pySHACL, whole graph", whole, work, most_runs=1), 1 / 15)
    yield Row(green[150_000], conftest(work, 150_000), 0.35, most_mib=450)
    yield Row(empty[150_000], empty[15_000]._replace(label="itself at 15,000"), 11)


def small_rows(work: Path) -> Iterator[Row]:
    schema = ["check-jsonschema", "--schemafile", "schemas/verb-correspondence.json", paths.CORRESPONDENCE]
    peer = Command("check-jsonschema", list(schema))
    workloads.with_a_receipts_block(work / "block")
    for label, folder, most in (
        ("this repository", REPOSITORY, 0.8),
        ("with a `receipts` block", work / "block", None),
    ):
        derive = crux(f"`derive --check`, {label}", folder, "derive", "--check", "--surface", paths.SURFACE)
        yield Row(derive, peer, most)
    yield Row(
        crux("`validate` of the correspondence", REPOSITORY, "validate", paths.CORRESPONDENCE), peer, 1.6
    )
    click = Command("`import click`", [sys.executable, "-c", "import click"])
    for flag in ("--help", "--version"):
        yield Row(crux(f"`{flag}`", REPOSITORY, flag), click, 2)


def measured(row: Row, runs: int) -> str:
    has_peer = shutil.which(row.peer.words[0], path=SEARCH_PATH) is not None
    ours, theirs = [], []
    cost(row.ours)  # fills the page cache and compiles the modules
    if has_peer and row.peer.most_runs > 1:
        cost(row.peer)
    for run in range(runs):
        ours.append(cost(row.ours))
        if has_peer and run < row.peer.most_runs:
            theirs.append(cost(row.peer))
    seconds, mib = map(median, zip(*ours, strict=True))
    start = f"| {row.ours.label} | {seconds:.2f} s, {mib:.0f} MiB | {row.peer.label} |"
    if not has_peer:
        return f"{start} not installed | | |"
    peer_seconds, peer_mib = map(median, zip(*theirs, strict=True))
    ratio = seconds / peer_seconds
    start = f"{start} {peer_seconds:.2f} s, {peer_mib:.0f} MiB | {ratio:.3g} |"
    if row.most_ratio is None:
        return f"{start} |"
    most_mib = row.most_memory_ratio * peer_mib if row.most_memory_ratio else row.most_mib
    is_met = ratio <= row.most_ratio and mib <= (most_mib or mib)
    aim = f"{row.most_ratio:.3g}" + (f", {most_mib:.0f} MiB" if most_mib else "")
    return f"{start} {aim}: {'met' if is_met else '**missed**'} |"


GROUPS = {"native": native_rows, "large": large_rows, "aprender": aprender_rows, "small": small_rows}

ON_ENGINES = {
    "engines": own_share.lines,
    "requests": each_request.lines,
    "waits": waits.lines,
    "templates": templates.lines,
    "tenfold": tenfold.lines,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, *ON_ENGINES], default=[*GROUPS, *ON_ENGINES])
    parser.add_argument("--templates", type=int, metavar="N", help="run only so many of llama.cpp's")
    options = parser.parse_args()
    on_engines = ON_ENGINES | {"templates": partial(templates.lines, count=options.templates)}
    if not BENCH.is_dir():
        sys.exit("The workloads are in ../shared/bench, which is not there.")
    print("| Work | Ours | Beside | Its cost | Ratio | Aim |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        # Both sides run from compiled modules, as they do once installed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{work}/compiled")
        for group in options.only:
            if group in on_engines:
                lines = on_engines[group](Path(work))
            else:
                lines = (measured(row, options.runs) for row in GROUPS[group](Path(work)))
            for line in lines:
                print(line, flush=True)


if __name__ == "__main__":
    main()
