"""How many planted bugs does `fuzz` find? `python -m benchmarks.fuzzed_mutants [SET.toml]`.

It runs no written case, and has no baseline and no known failures, so it also finds and shrinks the bugs of
the healthy build. A finding counts if its saved case passes `check` on the healthy build, and fails it with
the bug. The search ends there. The time that those two runs take comes out of its seconds.
"""

import argparse
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.mutants import bugs_of, cells
from crux_contracts.digest import digest_data
from crux_contracts.fuzz.run import FuzzOptions, fuzz
from crux_contracts.fuzz.saving import add_case, case_to_keep, yaml_lines
from crux_contracts.setup.check_options import CheckOptions


class Caught(BaseException):
    pass


def is_due_to(bug, found, folder):
    """What fails on the healthy build is remembered in `folder`, since each search finds it again."""
    case, result = case_to_keep(found), found.result
    template = "json" if result.planned.cell.model.kind == "random" else result.template
    templates = bug.templates or [f"built-in/{template}"]
    seen_before = folder / digest_data([bug.command, templates, result.cell])
    if not found.is_confirmed or seen_before.exists():
        return False
    saved = Path(tempfile.mkdtemp(dir=folder))
    add_case(saved, found.section, case)
    flags = ["--cases", saved, "--api", found.api, "--only", f"{result.name}/*{case['name']}"]
    cell = result.cell.replace(found.case["name"], case["name"])
    if cells(bug.command, templates, "", flags).get(cell, {}).get("verdict") != "GREEN":
        seen_before.touch()
        return False
    return cells(bug.command, templates, bug.name, flags)[cell]["failed"]


def search(bug, options, folder):
    """The finding's seconds until it was first seen and until it was reported, its lines, and its message."""
    caught = []

    def watch(tally, found):
        if found and is_due_to(bug, found, folder):
            caught.append((found.seconds, tally.seconds, yaml_lines(case_to_keep(found)), found.result.why))
            raise Caught

    os.environ["MUTANT"] = bug.name
    with suppress(Caught):
        fuzz(CheckOptions(bug.command, templates=bug.templates), options, lambda _: None, watch)
    return next(iter(caught), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    bugs, arguments = bugs_of(parser)
    print("| Bug | Seen | Shrunk | Lines | Characters | Its message |\n|---|---|---|---|---|---|")
    times = []
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(arguments.jobs) as pool:
        each = partial(search, options=FuzzOptions(arguments.seconds, arguments.seed), folder=Path(folder))
        for bug, caught in zip(bugs, pool.map(each, bugs), strict=True):
            if caught is None:
                print(f"| {bug.name} | | | | | missed |", flush=True)
                continue
            seen, shrunk, lines, why = caught
            times.append((seen, shrunk))
            size = f"{len(lines)} | {sum(map(len, lines))}"
            print(
                f"| {bug.name} | {seen:.0f} s | {shrunk:.0f} s | {size} | {why.replace('|', '&#124;')} |",
                flush=True,
            )
    print(f"\nfound {len(times)} of {len(bugs)}")
    if times:
        seen, shrunk = map(statistics.median, zip(*times, strict=True))
        print(f"the median is {seen:.0f} s until one is seen, and {shrunk:.0f} s until it is shrunk")


if __name__ == "__main__":
    main()
