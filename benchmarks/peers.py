"""Whole processes beside their peers: median CPU time and peak memory. Run it with `make bench`.

Each side of a row runs in turn, so a change in the machine's load falls on both. A peer that is not on the
PATH (conftest, check-jsonschema, apr) is said to be absent, and no ratio is given.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import workloads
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
    most_ratio: float
    most_mib: float | None = None


def cost(command: Command) -> tuple[float, float]:
    meter = [sys.executable, "-S", "-c", _METER, *command.words]
    printed = subprocess.check_output(meter, cwd=command.folder, env={**os.environ, "PATH": SEARCH_PATH})
    status, seconds, mib = map(float, printed.split())
    if status != command.status:
        sys.exit(f"{command.label}: exit {status:.0f} where {command.status} was expected")
    return seconds, mib


def crux(label: str, folder: Path, *words: str, status: int = 0) -> Command:
    return Command(label, ["crux-contracts", *words], folder, status)


def gate_rows(work: Path) -> Iterator[Row]:
    workloads.peer_inputs(work)
    green, empty, conftest = {}, {}, {}
    for size, models in MODELS_FOR.items():
        flags = workloads.upstream_release(work / f"green-{size}", models)
        workloads.upstream_release(work / f"empty-{size}", models, rows=False)
        green[size] = crux(f"`gate`, {size:,} cells, aprender layout", work / f"green-{size}", "gate", *flags)
        empty[size] = crux(
            f"`gate`, {size:,} cells, all missing", work / f"empty-{size}", "gate", *flags, status=1
        )
        rego = ["conftest", "test", "--no-color", "-p", BENCH / "gate.rego", f"gate-{size}.json"]
        conftest[size] = Command("conftest", rego, work, status=1)
    workloads.own_release(work / "own", MODELS_FOR[15_000])
    own = crux("`gate`, 15,000 cells, native layout", work / "own", "gate")
    whole = [sys.executable, BENCH / "gate.py", "pyshacl", "gate-15000.json"]
    for ours in (green[15_000], own):
        yield Row(ours, conftest[15_000], 1.0)
        yield Row(ours, Command("pySHACL, whole graph", whole, work, most_runs=1), 1 / 15)
    yield Row(green[150_000], conftest[150_000], 0.35, most_mib=450)
    for kind in (green, empty):
        yield Row(kind[150_000], kind[15_000]._replace(label="itself at 15,000"), 11)


def other_rows(work: Path) -> Iterator[Row]:
    flags = workloads.upstream_with_surface(work / "derived")
    extract = ["apr", "pv", "extract", "contracts", *flags, "--out=graph.nt", "--cells-out=cells.json"]
    plan = crux("`plan`, the real surface, 16 pairs", work / "derived", "plan", *flags, "--format", "json")
    yield Row(plan, Command("`apr pv extract`", extract, work / "derived"), 1 / 5)
    schema = ["check-jsonschema", "--schemafile", "schemas/verb-correspondence.json", paths.CORRESPONDENCE]
    peer = Command("check-jsonschema", list(schema))
    workloads.with_a_receipts_block(work / "block")
    for label, folder in (
        ("the real manifests", REPOSITORY),
        ("with a `receipts` block", work / "block"),
    ):
        derive = crux(f"`derive --check`, {label}", folder, "derive", "--check", "--surface", paths.SURFACE)
        yield Row(derive, peer, 0.8)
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
    is_met = ratio <= row.most_ratio and mib < (row.most_mib or float("inf"))
    aim = f"{row.most_ratio:.3g}" + (f", {row.most_mib:.0f} MiB" if row.most_mib else "")
    outcome = "met" if is_met else "**missed**"
    return f"{start} {peer_seconds:.2f} s, {peer_mib:.0f} MiB | {ratio:.3g} | {aim}: {outcome} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    if not BENCH.is_dir():
        sys.exit("The workloads are in ../shared/bench, which is not there.")
    print("| Work | Ours | Peer | Peer's cost | Ratio | Aim |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        for rows in (gate_rows, other_rows):
            for row in rows(Path(work)):
                print(measured(row, runs), flush=True)


if __name__ == "__main__":
    main()
