"""All of llama.cpp's templates on one core and on two, and the gate on the evidence that this leaves."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.metered import Run, llama_server, outcome, run

_MOST_ON_TWO_CORES = 0.6
_MOST_OF_THE_RUN, _MOST_MIB = 0.15, 300
_MOST_PACKED_MB = 20
_GATE_RUNS = 3


def lines(work: Path, count: int | None = None) -> Iterator[str]:
    """With `count`, only that many templates, evenly spread."""
    if "CRUX_TEST_CURRENT_LLAMA_CPP" not in os.environ or len(os.sched_getaffinity(0)) < 2:
        yield "| llama.cpp's templates | | | need `. .engines/env` and two cores | | |"
        return
    work /= "all-templates"
    count = _copy_templates(work / "templates", count)
    run(work, "check", llama_server(), "--only", "echo", "--save", "warm-up")  # digests the engine's files
    one, two = (_saved(work, cores) for cores in (1, 2))
    cells = _cells(two)
    if differing := (cells ^ _cells(one)) | (_cells(two, "GREEN") ^ _cells(one, "GREEN")):
        sys.exit(f"The runs on one core and on two differ in {', '.join(sorted(differing))}.")
    ratio = two.wall_s / one.wall_s
    yield (
        f"| `check --save` of {count} template files, {len(cells):,} cases, on two cores "
        f"| {two.wall_s:.0f} s of wall time | the same on one | {one.wall_s:.0f} s | {ratio:.3g} "
        f"| {_MOST_ON_TWO_CORES}: {outcome(ratio <= _MOST_ON_TWO_CORES)} |"
    )
    yield _gate(work / "on-2", two)
    plain, packed = _megabytes(work / "on-2")
    yield (
        f"| That evidence, packed by git | {packed:.1f} MB | unpacked | {plain:.1f} MB "
        f"| {packed / plain:.3g} | {_MOST_PACKED_MB} MB: {outcome(packed < _MOST_PACKED_MB)} |"
    )


def _copy_templates(folder: Path, count: int | None) -> int:
    every = sorted(Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"], "templates").glob("*.jinja"))
    count = min(count or len(every), len(every))
    folder.mkdir(parents=True)
    for at in range(count):
        shutil.copy(every[at * len(every) // count], folder)
    return count


def _saved(work: Path, cores: int) -> Run:
    """It exits 1, since llama.cpp has bugs."""
    words = ["check", llama_server(), "--template", "templates", "--save", f"on-{cores}", "--format", "json"]
    return run(work, *words, statuses=(1,), cores=cores)


def _cells(done: Run, *verdicts: str) -> set[str]:
    return {one["id"] for one in done.report["cells"] if not verdicts or one["verdict"] in verdicts}


def _gate(project: Path, measured: Run) -> str:
    """A failure that says too little gets no entry among the known ones, so the gate may refuse."""
    judged = run(project, "gate", "--format", "json", statuses=(0, 1))
    is_whole = _cells(judged, "RED") and not _cells(judged, "MISSING", "STALE")
    if not is_whole or _cells(judged, "GREEN") != _cells(measured, "GREEN"):
        sys.exit(f"The gate counts {judged.report['counts']}, and the run {measured.report['counts']}.")
    runs = [run(project, "gate", statuses=(0, 1)) for _ in range(_GATE_RUNS)]
    seconds, mib = median(one.own_s + one.engines_s for one in runs), median(one.own_mib for one in runs)
    whole = measured.own_s + measured.engines_s
    is_met = seconds <= _MOST_OF_THE_RUN * whole and mib <= _MOST_MIB
    return (
        f"| `gate` on that evidence, {len(_cells(judged)):,} cells | {seconds:.2f} s, {mib:.0f} MiB "
        f"| the run's CPU time, with the engine's | {whole:.0f} s | {seconds / whole:.3g} "
        f"| {_MOST_OF_THE_RUN}, {_MOST_MIB} MiB: {outcome(is_met)} |"
    )


def _megabytes(project: Path) -> tuple[float, float]:
    """Of the evidence as it lies, and as the pack that a push would send."""

    def git(*words: str, given: bytes = b"") -> bytes:
        return subprocess.run(
            ["git", *words], cwd=project, input=given, capture_output=True, check=True
        ).stdout

    git("init")
    git("add", "evidence")
    pack = git("pack-objects", "--revs", "--stdout", given=git("write-tree"))
    plain = sum(one.stat().st_size for one in (project / "evidence").rglob("*") if one.is_file())
    return plain / 1e6, len(pack) / 1e6
