"""How long `check` keeps its user waiting: for the first result, and for a server that has hung.

These are wall-clock times, from one run each.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.metered import llama_server, outcome

_FIRST_RESULT_S, _HUNG_S = 2, 15

# Prints the time of each event. With HANG_AT, the server is stopped before a request of that length.
_TIMED = """
import json, os, sys, time
import psutil
from crux_contracts.cli.main import main
from crux_contracts.engines import endpoint, server
from crux_contracts.setup import check_run

def after(owner, name, act):
    usual = getattr(owner, name)
    setattr(owner, name, lambda *given, **more: (act(*given), usual(*given, **more))[1])

def note(event):
    print("\\nevent", json.dumps([event, time.monotonic()]), file=sys.stderr)

def send(_, path, body, *more):
    if len(str(body)) > int(os.environ.get("HANG_AT", sys.maxsize)):
        del os.environ["HANG_AT"]
        note("stopped")
        [one.suspend() for one in psutil.Process().children() if one.name() == "llama-server"]

def result(_, progress):
    if progress.verdict:
        note(progress.verdict)
        if "--only" not in sys.argv:
            sys.exit()

after(server, "note_ready", lambda _: note("ready"))
after(endpoint.Endpoint, "exchange", send)
after(check_run._Run, "note", result)
note("started")
main()
"""


def lines(work: Path) -> Iterator[str]:
    if "CRUX_TEST_CURRENT_LLAMA_CPP" not in os.environ:
        yield "| Waits in `check` | | | need `. .engines/env` | | |"
        return
    folder = Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"])
    check = ["check", llama_server()]
    for label, templates in (("3 templates", "built-in"), ("all templates", folder / "templates")):
        events = _events(work, [*check, "--template", str(templates)], "GREEN")
        (_, started), (_, asked), *_, (_, ready), (_, first) = events
        earlier = f"since the start, and since the APIs were asked for | {first - started:.1f} s, "
        earlier += f"{first - asked:.1f} s"
        yield _line(
            f"First result once its server is ready, {label}", first - ready, earlier, _FIRST_RESULT_S
        )
    long_prompt = [*check, "--template", "built-in/json", "--api", "chat", "--only", "long-prompt"]
    *_, (_, stopped), (_, red) = _events(work, long_prompt, "RED", HANG_AT="2000")
    yield _line("RED for a server that stops on a long prompt", red - stopped, " | ", _HUNG_S)


def _events(work: Path, words: list[str], last: str, **variables: str) -> list[tuple[str, float]]:
    command = [sys.executable, "-c", _TIMED, *words]
    done = subprocess.run(command, cwd=work, env=os.environ | variables, capture_output=True, text=True)
    events = [json.loads(line[6:]) for line in done.stderr.splitlines() if line.startswith("event ")]
    if [name for name, _ in events[-2:]] != ["stopped" if variables else "ready", last]:
        sys.exit(f"{shlex.join(words)} was to end with {last}\n{done.stdout}{done.stderr}")
    return events


def _line(label: str, seconds: float, beside: str, aim: float) -> str:
    return f"| {label} | {seconds:.2f} s | {beside} | | {aim} s: {outcome(seconds <= aim)} |"
