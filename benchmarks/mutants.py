"""How many bugs planted in llama.cpp's source does `check` catch? `python -m benchmarks.mutants [SET.toml]`.

A bug counts if a cell that the healthy build passes is RED. Nothing is compared with a baseline, and there is
no real model. The server gets the flags and the template that the bug needs, if it names any.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared/mutants"


def built(folder, sets):
    """Built again only when the bugs change."""
    wanted, stamp = "".join(path.read_text() for path in sets), folder / "planted.toml"
    if not (stamp.exists() and stamp.read_text() == wanted):
        subprocess.run([sys.executable, SHARED / "build.py", folder, *sets], check=True, stdout=sys.stderr)
        stamp.write_text(wanted)
    return folder / "build/bin/llama-server", next(folder.glob("*/vendor/llama.cpp/models/templates"))


class Bug(NamedTuple):
    """`command` starts the server as the bug needs it, and `templates` has the one that it needs, if any."""

    name: str
    kind: str
    command: str
    templates: tuple[str, ...]


def bugs_of(parser):
    """Adds the arguments that choose and build them. Also gives all the arguments."""
    parser.add_argument("sets", nargs="*", type=Path, default=[SHARED / "shared.toml"])
    parser.add_argument("--folder", type=Path, default=Path(".engines/mutants"), help="Where to build.")
    parser.add_argument("--only", action="append", default=[], help="A bug's name.")
    arguments = parser.parse_args()
    server, templates = built(arguments.folder.absolute(), arguments.sets)
    command = f"{shlex.quote(str(server))} -m {{model}} --port {{port}} -t 1"
    bugs = [
        Bug(
            one["name"],
            one["kind"],
            f"{command} {one.get('flags', '')}",
            (str(templates / one["template"]),) if "template" in one else (),
        )
        for path in arguments.sets
        for one in tomllib.loads(path.read_text())["mutant"]
    ]
    return [one for one in bugs if one.name in (arguments.only or [one.name])], arguments


def cells(command, templates, mutant="", flags=()):
    words = [sys.executable, "-m", "crux_contracts", "check", command, "--format", "json", *flags]
    words += [word for one in templates for word in ("--template", one)]
    done = subprocess.run(words, env=os.environ | {"MUTANT": mutant}, capture_output=True, text=True)
    return {
        case["cell"]: case for check in json.loads(done.stdout).get("checks", []) for case in check["cases"]
    }


def main():
    bugs, _ = bugs_of(argparse.ArgumentParser(description=__doc__))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        healthy = {one: pool.submit(cells, *one) for one in {(bug.command, bug.templates) for bug in bugs}}
        runs = {bug: pool.submit(cells, bug.command, bug.templates, bug.name) for bug in bugs}
        print("| Bug | Kind | Newly RED cells | The first, and its message |\n|---|---|---|---|")
        caught = 0
        for bug in bugs:
            before = healthy[bug.command, bug.templates].result()
            passed = {cell for cell, case in before.items() if case["verdict"] == "GREEN"}
            red = [case for cell, case in runs[bug].result().items() if cell in passed and case["failed"]]
            first = f"`{red[0]['name']}/{red[0]['case']}`: {red[0]['why']}" if red else "missed"
            caught += bool(red)
            print(f"| {bug.name} | {bug.kind} | {len(red)} | {first.replace('|', '&#124;')} |", flush=True)
    print(f"\ncaught {caught} of {len(bugs)}")


if __name__ == "__main__":
    main()
