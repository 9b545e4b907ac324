"""llama-cli drops log lines on a busy machine. A double replays its captured output with lines taken out."""

import json

import pytest

from tests.engines.capture import CAPTURED, PLANET
from tests.support.engine_doubles import program_double
from tests.support.engines import Driven

WHOLE = json.loads((CAPTURED / "llama.cpp.run.json").read_text())
REPLAY_DOUBLE = """
with open({left!r}) as stream:
    run, *rest = json.load(stream)
with open({left!r}, "w") as stream:
    json.dump(rest, stream)
sys.stdout.buffer.write(run["stdout"].encode())
sys.stderr.buffer.write(run["stderr"].encode())
sys.exit(run["status"])
"""


def cut_before(words, run=WHOLE):
    return run | {"stderr": run["stderr"][: run["stderr"].rindex(words)]}


def ask(folder, *runs):
    """What is seen when llama-cli gives these runs in turn, and how many of them it gave."""
    left, model = folder / "left.json", folder / "model.gguf"
    left.write_text(json.dumps([*runs, WHOLE]))
    model.write_bytes(b"GGUF")
    program = program_double(folder / "llama-cli", REPLAY_DOUBLE.format(left=str(left)))
    with Driven("llama.cpp", folder, model=model, command=[str(program)], environ={}) as engine:
        seen = engine.ask("run", PLANET, max_tokens=5)
    return seen, len(runs) + 1 - len(json.loads(left.read_text()))


@pytest.mark.parametrize("words", ["launch_slot_", "print_timing", "stop processing"])
def test_a_reply_that_was_cut_off_is_known_as_such_though_the_first_log_lost_its_end(tmp_path, words):
    seen, runs = ask(tmp_path, cut_before(words), WHOLE)
    assert (seen.finish, seen.prompt_tokens, seen.stderr, runs) == ("length", 40, WHOLE["stderr"], 2)


@pytest.mark.parametrize(
    "run",
    [WHOLE, WHOLE | {"stderr": ""}, cut_before("print_timing") | {"status": 1}],
    ids=["whole log", "log turned off", "failed"],
)
def test_nothing_else_is_run_again(tmp_path, run):
    seen, runs = ask(tmp_path, run)
    assert (seen.status, runs) == (run["status"], 1)


def test_a_rerun_never_replaces_a_wrong_reply(tmp_path):
    wrong = cut_before("print_timing") | {"stdout": WHOLE["stdout"].replace("Jupiter", "Mars")}
    seen, runs = ask(tmp_path, wrong, WHOLE, WHOLE)
    assert "Mars" in seen.text and (seen.completion_tokens, runs) == (None, 3)


@pytest.mark.parametrize("status", [134, 139])
def test_a_crash_in_a_rerun_counts(tmp_path, status):
    seen, _ = ask(tmp_path, cut_before("print_timing"), WHOLE | {"status": status}, WHOLE)
    assert seen.status == status
