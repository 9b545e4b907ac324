"""The rules that each row's reply must meet, on test doubles of a server and of a command line."""

import contextlib
import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crux_contracts.checks.dataset import Dataset
from crux_contracts.digest import digest_data
from crux_contracts.documents.dataset import plain_text
from crux_contracts.model.check import Attempt
from crux_contracts.model.comparison import Samples
from crux_contracts.model.observation import Observation, Sample
from crux_contracts.model.request import Request

ROWS = {f"What comes after {number}?": str(number + 1) for number in range(10)}
FIFTH = list(ROWS)[4]
TOO_LONG = "the request exceeds the available context size"


def reply(text, finish="stop", tokens=3):
    choice = {"message": {"content": text}, "finish_reason": finish}
    return 200, json.dumps({"choices": [choice], "usage": {"completion_tokens": tokens}}).encode()


def error(status, message):
    return status, json.dumps({"error": {"message": message}}).encode()


class ServerDouble(ThreadingHTTPServer):
    """`replies` are by prompt: a status and a body, or "drop", "hang" or "quit"."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HandlerDouble)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = {asked: reply(f"It is {right}.") for asked, right in ROWS.items()}
        self.hangs, self.is_over = threading.Event(), threading.Event()


class HandlerDouble(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, b'{"data": [{"id": "m"}]}')

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        planned = self.server.replies.get(asked, reply("I do not know."))
        if planned == "hang":
            self.server.hangs.set()
            self.server.is_over.wait()
        elif planned == "quit":
            self.server.shutdown()
            self.server.socket.close()
            self.send(*reply(ROWS[asked]))
        elif planned != "drop":
            self.send(*planned)

    def send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with ServerDouble() as double:
        threading.Thread(target=double.serve_forever, args=(0.01,), daemon=True).start()
        yield double
        double.is_over.set()
        double.shutdown()


@pytest.fixture
def server():
    with serving() as double:
        yield double


@pytest.fixture
def words(server, tmp_path):
    def words(rows=ROWS):
        (tmp_path / "d.jsonl").write_text(as_jsonl(rows))
        return ["check", server.url, "--only", "dataset", "--dataset", str(tmp_path / "d.jsonl")]

    return words


@pytest.fixture
def check(cli, words):
    def check(*flags, rows=ROWS):
        result = cli(*words(rows), *flags, "--format", "json")
        [entry] = [one for one in result.json["checks"] if one["name"] == "dataset"]
        return result.code, " ".join([entry["why"] or "", *entry["notes"]])

    return check


def as_jsonl(rows):
    return "".join(json.dumps({"input": asked, "target": right}) + "\n" for asked, right in rows.items())


def loaded(rows=ROWS, **options):
    return Dataset(file="d.jsonl", **options).with_files(lambda _: as_jsonl(rows).encode())[0]


FAULTS = [
    (error(500, "CUDA error"), "CUDA error"),
    (error(503, "overloaded"), "status 503"),
    (error(400, "bad request"), "status 400"),
    (error(400, TOO_LONG), "context size"),  # The row is no longer than the others.
    (error(200, "out of memory"), "out of memory"),
    ((200, b"<html>"), "not a JSON object"),
    ("drop", "closed the connection"),
    ("quit", "no longer takes connections"),
    (reply("5", "abort"), "finish reason abort"),
    (reply("It is 5.<|im_end|>"), "special token"),
    (reply("<|im_start|> Well", "length"), "special token"),
    (reply("It is 5 \ufffd."), "broken UTF-8"),
    ((200, reply("It is 5 #.")[1].replace(b"#", b"\xff")), "broken UTF-8"),
    (reply(""), "empty"),
    (reply("G" * 256, "length"), "one character"),
]


@pytest.mark.parametrize(("fault", "said"), FAULTS)
def test_a_fault_on_one_row_is_red_whatever_the_accuracy(server, check, fault, said):
    server.replies[FIFTH] = fault
    code, report = check("--min-accuracy", "0.1")
    assert (code, said in report, "What comes after" in report) == (1, True, True), report


@pytest.mark.parametrize("fault", [error(500, "CUDA error"), reply("5<|CUDA|>")])
def test_a_fault_of_the_baseline_leaves_the_drop_unmeasured(check, fault):
    with serving() as baseline:
        baseline.replies[FIFTH] = fault
        code, report = check("--against", baseline.url, "--max-drop", "0.5")
    assert (code, "baseline" in report, "CUDA" in report) == (2, True, True), report


def test_a_fault_does_not_hide_a_drop(server, check):
    server.replies[FIFTH] = reply("")
    with serving() as baseline:
        code, report = check("--against", baseline.url, "--max-drop", "0")
    assert (code, "empty" in report, "1 are lost" in report) == (1, True, True), report


@pytest.mark.parametrize("parallel", ["1", "4"])
def test_a_hang_is_red(server, check, parallel):
    server.replies[FIFTH] = "hang"
    code, report = check("--min-accuracy", "0.1", "--timeout", "6", "--parallel", parallel)
    assert (code, "hung" in report) == (1, True), report


def test_a_batch_that_runs_out_of_time_still_reports_its_error(server, check):
    server.replies |= {FIFTH: "hang", list(ROWS)[3]: error(500, "CUDA error")}
    code, report = check("--min-accuracy", "0.1", "--timeout", "6", "--parallel", "2")
    assert (code, "CUDA error" in report) == (1, True), report


@pytest.mark.parametrize(
    ("lost", "said"),
    [
        (reply("It is 5, or", "length"), "1 was cut off at `max_tokens` (256)"),
        (reply("It is 5 \ufffd", "length"), "1 was cut off"),
        (reply(None, "length"), "1 was cut off"),
        (reply("It is 5", "stop", 256), "1 was cut off"),
        (reply("It is 5", None, 256), "1 was cut off"),
        (reply("It is 5", None, None), "1 was perhaps cut off at `max_tokens`"),
        (reply("It is 5. " * 30), "1 was answered with a loop"),
        (reply("0" * 256, "length"), "1 was cut off"),
    ],
)
def test_a_cut_reply_or_a_loop_costs_its_row_and_is_counted(server, check, lost, said):
    server.replies[FIFTH] = lost
    reports = [check("--min-accuracy", least) for least in ("0.9", "1")]
    assert [(code, said in report) for code, report in reports] == [(0, True), (1, True)], reports


@pytest.mark.parametrize("ended", [reply("5", None, 1), reply("5", "eos", None)])
def test_a_finish_reason_or_a_token_count_shows_that_a_reply_ended(server, check, ended):
    server.replies[FIFTH] = ended
    assert check("--min-accuracy", "1")[0] == 0


def test_a_row_that_does_not_fit_the_context_costs_that_row(server, check):
    long = "Count these words. " * 500 + "How many?"
    server.replies[long] = error(400, TOO_LONG)
    reports = [check("--min-accuracy", least, rows={long: "1500"} | ROWS) for least in ("0.9", "1")]
    assert [(code, "1 was refused as too long" in report) for code, report in reports] == [
        (0, True),
        (1, True),
    ]


def test_a_reply_may_repeat_a_tag_that_its_row_holds(server, check):
    server.replies["What does <s> do?"] = reply("<s> strikes text out.")
    assert check("--min-accuracy", "1", rows={"What does <s> do?": "strikes"})[0] == 0


def test_ctrl_c_does_not_wait_for_rows_that_hang(server, words):
    server.replies = dict.fromkeys(ROWS, "hang")
    command = [sys.executable, "-m", "crux_contracts", *words(), "--min-accuracy", "1", "--parallel", "2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        try:
            assert server.hangs.wait(60)
            run.send_signal(signal.SIGINT)
            assert run.wait(10) in (130, -signal.SIGINT)
        finally:
            run.kill()


class CommandLineDouble:
    def __init__(self, fifth):
        self.fifth = fifth

    def ask(self, messages):
        asked = messages[-1].content
        seen = Observation(status=0, text=ROWS[asked], finish="stop", seconds=0.5)
        return seen.but(**self.fifth) if asked == FIFTH else seen


def run_rows(check, fifth, **fields):
    rows = {digest_data(asked)[:16]: asked for asked in ROWS}
    request = Request(action="run", lane="cpu", samples=rows, max_tokens=256, **fields)
    return request, check.drive(request, CommandLineDouble(fifth))


@pytest.mark.parametrize(
    ("fifth", "said"),
    [
        ({"status": 1, "stderr": "error: bad tensor"}, "exit status 1: 'error: bad tensor'"),
        ({"status": -11}, "killed by signal 11"),
        ({"fault": "no_finish"}, "no_finish"),
    ],
)
def test_a_run_that_fails_is_the_observations_fault(fifth, said):
    _, seen = run_rows(loaded(min_accuracy=0.1), fifth)
    assert (seen.fault, len(seen.samples)) == (f"{said}; the row is {FIFTH!r}", 4)


@pytest.mark.parametrize(
    ("fifth", "flags", "said"),
    [
        ({}, {}, None),
        ({"finish": None}, {}, None),
        ({"finish": None, "command": ["cli", "--n-predict", "256"]}, {}, "perhaps cut off"),
        ({"finish": "length"}, {}, "1 was cut off"),
        ({"text": "5</s>"}, {}, "special token"),
        ({"text": "5 \ufffd"}, {}, "broken UTF-8"),
        ({"text": ""}, {}, "empty"),
        ({"exceeded": "time", "status": -9, "seconds": 30}, {}, "it hung"),
    ],
)
def test_a_command_lines_reply_meets_the_same_rules(fifth, flags, said):
    check = loaded(min_accuracy=1)
    request, seen = run_rows(check, fifth, flags=flags)
    outcome = check.judge(Attempt(request, "new", seen, {}))
    assert (outcome.measured, outcome.correct, said is None or said in outcome.why) == (True, not said, True)


def test_a_time_limit_that_is_merely_tight_blames_nobody():
    check = loaded(min_accuracy=0.1)
    request, seen = run_rows(check, {"exceeded": "time", "status": -9, "seconds": 2})
    outcome = check.judge(Attempt(request, "new", seen, {}))
    assert (outcome.measured, "time limit of 2 s" in outcome.why) == (False, True)


@pytest.mark.parametrize(
    ("stored", "is_asked_again", "is_right"),
    [
        ({"text": "5", "tokens": 255}, False, True),
        ({"text": "5", "tokens": 256}, True, False),
        ({"text": "5"}, True, False),
        ({"error": "a valid request got status 500: no"}, False, False),
        ({"error": "exit status 1"}, False, False),
    ],
)
def test_a_sample_with_no_finish_counts_only_if_its_tokens_show_an_end(stored, is_asked_again, is_right):
    check, request = loaded({FIFTH: "5"}, min_accuracy=1), Request(action="serve", lane="cpu")
    sample = Sample(id=digest_data(FIFTH)[:16], **stored)
    outcome = check.judge(Attempt(request, "new", Observation(samples=[sample]), {}))
    [turn] = check.turns(request, Samples({sample.id: sample}), 60)
    assert (bool(turn.prompts), not outcome.measured) == (is_asked_again, is_asked_again)
    assert outcome.correct == is_right


@pytest.mark.parametrize(
    "model", ["6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"]
)
def test_the_default_oracle_agrees_with_the_marks_of_gsm8k(cli, server, samples, model):
    """The replies of one mark are served at a time, so the accuracy says how many of them were accepted."""
    lines = (samples / "gsm8k/example_model_solutions.jsonl").read_text().splitlines()
    recorded = {plain_text(row["question"]): row[model] for row in map(json.loads, lines)}
    dataset = ["--dataset", samples / "gsm8k/test.jsonl", "--min-accuracy", "0.01", "--parallel", "8"]
    disagreements = 0
    for mark in (True, False):
        marked = {asked: one["solution"] for asked, one in recorded.items() if one["is_correct"] == mark}
        server.replies = {asked: reply(solution) for asked, solution in marked.items()}
        [figure] = cli("check", server.url, "--only", "dataset", *dataset, "--format", "json").json["figures"]
        accepted = round(figure["value"] * figure["samples"] / 100)
        disagreements += len(marked) - accepted if mark else accepted
    print(f"{model}: {disagreements} of {len(recorded)} differ")
    assert (figure["samples"], disagreements <= 0.01 * len(recorded)) == (1319, True)
