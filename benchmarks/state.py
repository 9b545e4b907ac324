"""Does `state` raise a false alarm on a healthy llama.cpp? `python -m benchmarks.state [--busy 4]`.

It also gives the largest shift of a logprob between a cold reply and any other, which is the basis of the
tolerance. Run `. .engines/env` first.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from crux_contracts.checks.state_trial import Trial
from crux_contracts.measure.runner import Options
from crux_contracts.setup.check_run import run_checks
from crux_contracts.setup.targets import SUBJECT, Target, draft_for

MODELS = {
    "echo": {"template": "built-in/json"},
    "random": {"template": "built-in/json", "random": True},
    "real": {"file": "smollm2-135m-instruct-q8_0.gguf"},
}


def shifts(trial):
    """Of a logprob, and of a probability, up to the first token that differs."""
    for asked, reply, _ in trial.steps if trial.cold else ():
        for cold, warm in zip(
            trial.cold[asked].first.logprobs or (), reply.first.logprobs or (), strict=False
        ):
            listed = {one.token: one for one in cold.alternatives}
            for one in (one for one in warm.alternatives if one.token in listed):
                yield (
                    abs(one.logprob - listed[one.token].logprob),
                    abs(one.probability - listed[one.token].probability),
                )
            if cold.token != warm.token:
                break


def measured(command, model, runs):
    target = replace(Target.parse(SUBJECT, command), apis=["chat"])
    draft = draft_for(target, None, {"state": {}}, models={model: MODELS[model]})
    options = Options(
        as_typed_in=Path.cwd(), model_folders=[Path(os.environ["CRUX_MODELS"])] * (model == "real")
    )
    words, moved, doubts, started, before = Counter(), [(0, 0)], Trial.doubts, time.monotonic(), os.times()

    def watched(trial):
        moved.extend(shifts(trial))
        return doubts(trial)

    with patch.object(Trial, "doubts", watched):
        for result in (one for _ in range(runs) for one in run_checks(draft, options, lambda *_: None)):
            words[result.word] += 1
            if result.word != "GREEN":
                print(result.word, result.cell, result.why, file=sys.stderr)
    verdicts = ", ".join(f"{count} {word}" for word, count in words.most_common())
    figures = [f"{max(column):.4f}" for column in zip(*moved, strict=True)]
    times = [
        f"{one / runs:.1f} s" for one in (time.monotonic() - started, sum(os.times()[:4]) - sum(before[:4]))
    ]
    print("|", " | ".join([model, str(runs), verdicts, *figures, *times]), "|", flush=True)
    return words["RED"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--model", action="append", choices=MODELS, help="By default, each.")
    parser.add_argument("--busy", type=int, default=0, help="How many processes spin beside the server.")
    parser.add_argument("--command", help="Another server, with {model} and {port}.")
    arguments = parser.parse_args()
    program = Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"], "llama-server")
    command = arguments.command or f"{shlex.quote(str(program))} -m {{model}} --port {{port}} -t 1"
    print(
        "| Model | Runs | Cases | Logprob moved | Probability moved | A run | Its CPU time |\n|" + "---|" * 7
    )
    with ExitStack() as stack:
        for _ in range(arguments.busy):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        red = sum(measured(command, model, arguments.runs) for model in arguments.model or MODELS)
    sys.exit(bool(red))


if __name__ == "__main__":
    main()
