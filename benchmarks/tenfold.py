"""`check` with ten times the cases, the rows and the prompt's length: our own CPU time and peak memory.

The engine's time is left out, since its attention grows with the square of the length. One core gives one
server and no workers, whose time would count as the engine's.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.metered import Run, llama_server, outcome, run
from crux_contracts.echo.model import EchoModel, echo_model
from crux_contracts.echo.sources import read_templates
from crux_contracts.echo.vocabulary import END

_MOST_RATIO = 11
_TEMPLATE = "built-in/json"
_LONG_REQUESTS = 20


def lines(work: Path) -> Iterator[str]:
    if "CRUX_TEST_CURRENT_LLAMA_CPP" not in os.environ:
        yield "| Ten times the work | | | needs `. .engines/env` | | |"
        return
    work /= "tenfold"
    work.mkdir()
    _cases(work, 1)  # compiles the modules and digests the engine's files
    yield _line("`check --cases`, {:,} cases", _cases, work, 50)
    yield _line("`check --dataset`, {:,} rows", _rows, work, 300)
    yield _line(f"`check --replay`, {_LONG_REQUESTS} prompts of {{:,}} characters", _prompts, work, 40_000)


def _line(label: str, measure: Callable[[Path, int], Run], work: Path, size: int) -> str:
    small, large = measure(work, size), measure(work, 10 * size)
    ratio = large.own_s / small.own_s
    return (
        f"| {label.format(10 * size)} | {large.own_s:.2f} s, {large.own_mib:.0f} MiB | itself at {size:,} "
        f"| {small.own_s:.2f} s, {small.own_mib:.0f} MiB | {ratio:.3g} "
        f"| {_MOST_RATIO}: {outcome(ratio <= _MOST_RATIO)} |"
    )


def _cases(work: Path, count: int) -> Run:
    replies = [
        {"name": f"own-{at}", "says": {"content": f"Reply {at}."}, "bytewise": False} for at in range(count)
    ]
    (work / "cases.json").write_text(json.dumps({"schema": "crux-echo-cases/v1", "replies": replies}))
    flags = ["--template", _TEMPLATE, "--cases", "cases.json", "--only", "parse/chat/own-*"]
    return _checked(work, llama_server(), flags, count + 1)


def _rows(work: Path, count: int) -> Run:
    """Each row dictates its target to the echo model."""
    model = _model()
    room = model.delay - model.count(model.tail(False)) + 1
    rows = (
        {"input": model.script(f"It is {at}.", "words").ljust(room, END), "target": str(at)}
        for at in range(count)
    )
    _write_lines(work / "rows.jsonl", rows)
    flags = ["--dataset", "rows.jsonl", "--min-accuracy", "1", "--only", "dataset"]
    return _checked(work, _as_a_real_one(model, work), flags, 1)


def _prompts(work: Path, length: int) -> Run:
    """The model's longest token keeps the prompt within its context, and the requests share the text."""
    model = _model()
    phrase = max(model.added(), key=len)
    text = "".join(f"{phrase}{at % 997 if at % 8 == 0 else ''}" for at in range(length // len(phrase)))[
        :length
    ]
    requests = (
        {"messages": [{"role": "user", "content": f"{text} {at}"}], "max_tokens": 1}
        for at in range(_LONG_REQUESTS)
    )
    _write_lines(work / "requests.jsonl", requests)
    flags = ["--replay", "requests.jsonl", "--only", "replay"]
    return _checked(work, _as_a_real_one(model, work), flags, _LONG_REQUESTS)


def _model() -> EchoModel:
    return echo_model(read_templates(_TEMPLATE, Path())[0][0])


def _as_a_real_one(model: EchoModel, work: Path) -> str:
    """Under another name, `check` does not know it for an echo model."""
    return llama_server(model.write(work / "model").rename(work / "plain.gguf"), "-t", "1")


def _write_lines(file: Path, values: Iterable[object]) -> None:
    file.write_text("".join(f"{json.dumps(one)}\n" for one in values))


def _checked(work: Path, command: str, flags: list[str], cells: int) -> Run:
    done = run(work, "check", command, "--api", "chat", "--format", "json", *flags, cores=1)
    if (passed := done.report["counts"]["cells_passed"]) != cells:
        sys.exit(f"`check {' '.join(flags)}` passed {passed} cases, and not {cells}.")
    return done
