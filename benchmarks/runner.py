"""What `measure` adds to the engines' own time, and what a second release costs, on real engines.

    . .engines/env && python benchmarks/runner.py

llama.cpp is the subject, and ollama and transformers its comparators. Times are wall-clock, so use a quiet
machine. The cold baseline drives the same adapters, but starts each engine afresh for each cell.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crux_contracts.digest import digest_file
from crux_contracts.engines.protocol import SourceWeights
from crux_contracts.measure.local_host import open_local_host
from crux_contracts.measure.machine import Task
from crux_contracts.plan.owed import plan_release
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree

MODEL = "smollm2-135m-instruct-q8_0.gguf"
SOURCE = SourceWeights(
    "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", "float32"
)
PINS = {"ollama": "ollama", "hf": "transformers"}
PROGRAMS = {"llama.cpp": "llama-", "ollama": "/ollama", "hf": "transformers"}
# The command line, which also logs each process that it starts.
WATCHED = """
import os, sys
log = open(os.environ["STARTS"], "w", buffering=1)
sys.addaudithook(lambda event, args: event == "subprocess.Popen" and print(repr(args[1]), file=log))
from crux_contracts.cli.main import main
main()
"""


def prompt(name, verbs, turns, oracle, **more):
    messages = [{"role": "user", "content": turn} for turn in turns]
    return {"id": name, "verbs": verbs, "messages": messages, "oracle": oracle, "max_tokens": 160} | more


def contains(word):
    return {"type": "contains", "any": [word]}


PROMPTS = [
    prompt(
        "capital",
        ["run", "serve"],
        ["What is the capital of Japan? Answer in one word."],
        contains("Tokyo"),
        control=True,
        negative="Kyoto.",
    ),
    prompt(
        "planet", ["run", "serve"], ["What is the largest planet in the solar system?"], contains("Jupiter")
    ),
    prompt("play", ["run", "serve"], ["Who wrote Romeo and Juliet?"], contains("Shakespeare")),
    prompt("recall", ["chat"], ["My name is Biscuit. Hello!", "What is my name?"], contains("Biscuit")),
    prompt(
        "add",
        ["code"],
        ["Write a Python function add(a, b) that returns the sum of a and b."],
        {"type": "code_tests", "entry": "add", "tests": "assert add(2, 3) == 5"},
    ),
]


def write_release(root, version, comparators, threads):
    """Writes the project. `BUILD` counts as part of the subject's binary, so each version is a new build."""
    subject = {"name": "llama.cpp", "version": version, "source": "elsewhere", "binary": ["BUILD"]}
    weights = {digest_file(Path(os.environ["CRUX_MODELS"], MODEL)): {"hf": SOURCE._asdict()}}
    documents = {
        "BUILD": version,
        "crux.yaml": {
            "schema": "crux-project/v1",
            "subject": subject | {"threads": threads},
            "engines": {name: {"pin": PINS[name], "threads": threads} for name in comparators},
            "hosts": {"bench": {"backend": "cpu"}},
            "models": {"small": {"file": MODEL}},
        },
        "contracts/release-readiness.yaml": {
            "schema": "crux-release-readiness/v1",
            "default": "all",
            "profiles": {"all": {"verbs": ["run", "chat", "serve", "code"]}},
        },
        "contracts/prompts.yaml": {"schema": "crux-prompts/v1", "prompts": PROMPTS},
        "evidence/crux/hf-sources.yaml": {"schema": "crux-hf-sources/v1", "sources": weights},
    }
    for name, document in documents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(document))


def measure(root):
    """The seconds of one whole `measure` process, its report, and the engines that it started."""
    log = root / "starts.log"
    command = [sys.executable, "-c", WATCHED, "-C", str(root), "measure", "--format", "json"]
    started = time.monotonic()
    done = subprocess.run(command, env=os.environ | {"STARTS": str(log)}, stdout=subprocess.PIPE, check=False)
    seconds = time.monotonic() - started
    if done.returncode:
        sys.exit(f"not every cell was measured:\n{done.stdout.decode()}")
    return (
        seconds,
        json.loads(done.stdout),
        [name for name, sign in PROGRAMS.items() if sign in log.read_text()],
    )


def engine_seconds(root, version, engines):
    """An observation that several cells share is counted once."""
    receipts = [line.value for line in open_project(FolderTree(root)).evidence.every_attempt()]
    return sum(
        {
            seen.key or receipt.cell: seen.seconds or 0
            for receipt in receipts
            for name, seen in receipt.observations.items()
            if receipt.version == version and name in engines
        }.values()
    )


def cold_seconds(root):
    """The engines' own time alone: stopping them is not counted."""
    project, total = open_project(FolderTree(root)), 0.0
    with open_local_host(root, project.config.value) as local_host:
        builds = local_host.scan(["bench"])["bench"].builds
        for planned in plan_release(project).cells:
            job = planned.job
            requests = dict.fromkeys(job.criteria.comparators, job.request.for_comparator())
            for name, request in (requests | {job.criteria.subject: job.request}).items():
                total += local_host.do(
                    Task("bench", name, builds[name], request, 600, SOURCE)
                ).observation.seconds
                local_host.unload()
    return total


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--comparators", nargs="+", choices=list(PINS), default=list(PINS))
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if "CRUX_MODELS" not in os.environ:
        sys.exit("run `make engines`, then `. .engines/env`")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_release(root, "1.0.0", options.comparators, options.threads)
        first = measure(root)
        idle = measure(root)
        write_release(root, "1.1.0", options.comparators, options.threads)
        second = measure(root)
        own = engine_seconds(root, "1.0.0", PROGRAMS), 0, engine_seconds(root, "1.1.0", ["llama.cpp"])
        cold = cold_seconds(root)
    print(f"{first[1]['counts']['cells_owed']} cells, {first[1]['counts']['cells_passed']} of them GREEN\n")
    print(
        "| Run | Seconds | In engines | Runner adds | Of cold | Engines started |\n|---|---|---|---|---|---|"
    )
    print(f"| One cold process for each cell and engine | {cold:.1f} | {cold:.1f} | | 1.00 | |")
    names = ("First release", "Nothing to do", "Second release")
    for name, (seconds, _, started), inside in zip(names, (first, idle, second), own, strict=True):
        added = f"{seconds - inside:.1f} s" + (f", {seconds / inside - 1:.1%}" if inside else "")
        print(
            f"| {name} | {seconds:.1f} | {inside:.1f} | {added} | {seconds / cold:.2f} "
            f"| {', '.join(started) or 'none'} |"
        )


if __name__ == "__main__":
    main()
