"""No crash is forgotten, and no reply passes that may have been cut off. All on test doubles."""

import pytest

from tests.support.engines import job
from tests.support.judging import judged, seen
from tests.support.program import CAPITAL, said

SCRIPT = """
import json, os, signal, sys
if sys.argv[1] == "probe":
    sys.exit(print("ours 1.0.0"))
if os.path.exists(%r):
    %s
json.dump({"text": "Paris."}, open("reply.json", "w"))
json.dump({"rc": 0, "stdout": "reply.json"}, open(os.environ["CRUX_MANIFEST"], "w"))
"""
LIMITED = """
import os, signal, sys
if sys.argv[1] == "--version":
    sys.exit(print("ours 1.0.0"))
limit = int(sys.argv[-1])
if limit > 8 and %r:
    os.kill(os.getpid(), signal.SIGSEGV)
print("".join(%r[:limit]))
"""
SHORT = ["It", " is", " in", " Par", "is", ",", " France"]


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), signal.SIGSEGV)", "os.abort()", "sys.exit(139)"])
def test_a_plug_in_that_crashed_does_not_pass_by_measuring_again(program, end):
    (unlucky := program.folder / "unlucky").touch()
    program.script.write_text(SCRIPT % (str(unlucky), end))
    program.subject["adapter"] = "script"
    assert program.gated().rules == {"cell-failed"}
    unlucky.unlink()
    assert program.gated().code == 1
    assert "FLAKY" in said(program.gated("--again"))


def test_a_server_that_dies_just_after_a_right_reply_is_red(program):
    sent = "        self.wfile.write(body.encode())\n"
    dies = (
        "        if self.command == 'POST' and 'data:' not in body: self.connection.shutdown(1); os.abort()\n"
    )
    program.script.write_text(program.script.read_text().replace(sent, sent + dies))
    assert "cell-failed" in program.gated(verbs=["serve"]).rules


@pytest.mark.parametrize(
    ("tokens", "crashes", "why"),
    [
        (SHORT, False, ""),
        ([*SHORT, ",", " or", " in", " Lyon"], False, "cut off"),
        (SHORT, True, "signal 11"),
    ],
)
def test_a_program_that_gives_no_finish_reason_is_run_with_a_higher_limit(program, tokens, crashes, why):
    program.script.write_text(LIMITED % (crashes, tokens))
    program.subject["flags"] = {"max_tokens": "-n"}
    program.prompts = [CAPITAL | {"max_tokens": 8}]
    report = program.gated()
    assert (report.code, why in said(report)) == (1 if why else 0, True), said(report)


@pytest.mark.parametrize(
    ("fields", "passes"),
    [
        ({"finish": "stop"}, True),
        ({"completion_tokens": 8}, False),
        ({}, False),
    ],
)
def test_a_reply_passes_only_if_something_shows_that_it_ended(fields, passes):
    reply = seen("It is Paris, or else it is", **fields)
    assert (judged(reply, comparators={}, corroboration="oracle", budget=8).verdict == "GREEN") is passes


def test_a_server_that_crashes_while_it_is_being_stopped_is_red(program):
    aborts = "import os, signal\nsignal.signal(signal.SIGTERM, lambda *_: os.abort())\n"
    program.script.write_text(aborts + program.script.read_text())
    assert "after its last reply" in said(program.gated(verbs=["serve"]))


@pytest.mark.parametrize("word", ["max_tokens", "model_length", "LENGTH", "abort", "error", "canceled"])
def test_only_a_known_finish_reason_says_that_a_reply_ended(word):
    assert (job().finish(word, 3), job().finish("eos_token", 3)) == ("length", "stop")


def test_a_limit_that_is_typed_into_the_arguments_counts(program):
    program.subject["arguments"]["run"] += ["-n", "4"]
    assert "may have been cut off" in said(program.gated())


@pytest.mark.parametrize(("text", "passes"), [("Many say Paris but", False), ("It is Paris", True)])
def test_a_reply_that_ends_in_mid_sentence_needs_a_finish_reason(text, passes):
    assert (judged(text, comparators={}, corroboration="oracle").verdict == "GREEN") is passes
