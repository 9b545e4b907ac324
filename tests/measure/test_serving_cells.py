"""Drift, GPU refusal and server cells from the contract to the gate, against faulty doubles of a server."""

import json
import threading
import time

import pytest

from crux_contracts.checks.shared import PET_NAMES
from tests.support.engine_doubles import completion, delta, events, program_double, server_double
from tests.support.figure_doubles import TOP, NumericLab, scored_completion

CHAT = "/v1/chat/completions"
DRIFT = "drift/lab/a.gguf/conversations"
BUDGET = {"max_kl": 0.01, "max_perplexity_ratio": 1.05, "min_top1": 0.9, "basis": "a test"}
NOT_RUN = {"status": "not-run", "cosine": None, "positions": 0, "threshold": 0.98, "basis": "no GPU"}
PASS = NOT_RUN | {"status": "PASS", "cosine": 0.999, "positions": 1}


def streamed(text):
    return 200, [events(delta(text), delta(finish="stop"), "[DONE]")]


def own_name(body):
    asked = body["messages"][-1]["content"]
    return next((name for name in PET_NAMES if name in asked), "Paris")


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    """The subject is a server that answers rightly, until a test sets `lab.server.routes`."""

    def answer(body):
        if body.get("logprobs"):
            return 200, scored_completion()
        return streamed(own_name(body)) if body.get("stream") else (200, completion("Paris"))

    lab = NumericLab(tmp_path, monkeypatch, cli)
    lab.config["subject"]["adapter"] = "openai"
    with server_double({"/v1/models": (200, {"data": [{"id": "a.gguf"}]}), CHAT: answer}) as lab.server:
        monkeypatch.setenv("CRUX_OURS_URL", lab.server.url)
        yield lab


def drifted(lab, budget=BUDGET):
    lab.profile["drift"] = {"reference": "theirs", "sets": ["conversations"]}
    lab.limit(drift={"a": {"conversations": budget}})
    lab.measure()
    return lab.explain(DRIFT)


def checked(lab, check, case="", **options):
    lab.profile["checks"] = [{check: options}]
    lab.measure()
    return lab.explain(f"{check}/lab/a.gguf{case}")


def test_drift_asks_for_logprobs_and_keeps_only_figures(lab):
    verdict, reasons = drifted(lab)
    assert verdict == "GREEN" and "KL 0; perplexity ratio 1.0000; top-1 1.000; 40 tokens" in reasons
    asked = [body for _, body, _ in lab.server.received if body and body.get("logprobs")]
    assert [(body["top_logprobs"], body["temperature"]) for body in asked] == [(16, 0)] * 4
    assert "top_logprobs" not in lab.file.read_text()
    result = lab.run("selftest")
    assert result.code == 0 and "drift-far-off" in result.stdout
    lab.limit()
    assert lab.run("gate").rules == {"threshold-missing", "cell-unjudged"}


@pytest.mark.parametrize(
    ("lean", "budget", "why"),
    [
        (-0.3, {"max_kl": 0.01}, "is over 0.01"),
        (-0.1, {"max_kl": 9.0, "max_perplexity_ratio": 1.05}, "ratio 1.1052"),
        (0.1, {"max_kl": 9.0, "max_perplexity_ratio": 1.05}, "ratio 0.9048"),
        (-4, {"max_kl": 9.0, "min_top1": 0.9}, "top-1 agreement 0.0000"),
    ],
)
def test_each_limit_of_a_budget_can_fail(lab, lean, budget, why):
    lab.mood("theirs", lean=lean)
    verdict, reasons = drifted(lab, budget | {"basis": "a test"})
    assert verdict == "RED" and why in reasons


@pytest.mark.parametrize(
    ("reply", "verdict", "why"),
    [
        ({"entries": 0}, "UNMEASURED", "sent no logprobs"),
        ({"entries": 9}, "UNMEASURED", "do not cover its reply"),
        ({"top": TOP[:5]}, "UNMEASURED", "5 of 16"),
        ({"tokens": 2}, "UNMEASURED", "8 reply tokens of at least 32"),
        ({"prompt_tokens": None}, "UNMEASURED", "no count"),
        ({"prompt_tokens": 12}, "RED", "as 12 tokens, and the chat template gives 30"),
        ({"top": [None] * 16}, "RED", "bad_logprob"),
        ({"top": [0.5] * 16}, "RED", "bad_logprob"),
        ({"top": [0.0] * 16}, "RED", "add up to 16"),
        ({"top": [value - TOP[0] for value in TOP]}, "RED", "add up to 1.6"),
    ],
)
def test_drift_without_whole_logprobs_never_passes(lab, reply, verdict, why):
    lab.server.routes[CHAT] = 200, scored_completion(**reply)
    found, reasons = drifted(lab)
    assert found == verdict and why in reasons


@pytest.mark.parametrize(
    ("parity", "verdict"),
    [
        (NOT_RUN, "GREEN"),
        (PASS, "GREEN"),
        (None, "RED"),
        ({key: PASS[key] for key in list(PASS)[:4]}, "RED"),
        (PASS | {"more": 1}, "RED"),
        (PASS | {"cosine": 0.95}, "RED"),
        (PASS | {"cosine": None}, "RED"),
        (PASS | {"cosine": float("nan")}, "RED"),
        (PASS | {"positions": 0}, "RED"),
        (PASS | {"basis": " "}, "RED"),
        (PASS | {"status": "FAIL"}, "RED"),
        (NOT_RUN | {"status": "skipped"}, "UNMEASURED"),
    ],
)
def test_the_effective_config_reports_parity(lab, parity, verdict):
    lab.server.routes["/v1/effective-config"] = 200, {"parity": parity}
    assert checked(lab, "effective-config")[0] == verdict


def test_a_gpu_that_was_never_checked_is_red(lab):
    lab.config["hosts"]["lab"]["backend"] = "cuda"
    lab.server.routes["/v1/effective-config"] = 200, {"parity": NOT_RUN}
    assert checked(lab, "effective-config")[0] == "RED"


def call(arguments, name=None, index=0):
    return delta(tool_calls=[{"index": index, "function": {"name": name, "arguments": arguments}}])


FIRST = delta(tool_calls=[{"index": 0, "id": "a", "type": "function", "function": {"name": "get_weather"}}])


@pytest.mark.parametrize(
    ("pieces", "verdict", "why"),
    [
        ([FIRST, call('{"ci'), call('ty": "Paris"}')], "GREEN", ""),
        ([call('{"city": "Paris"}', "get_weather")], "RED", "has no `id`"),
        ([FIRST, call('{"ci'), call('{"city": "Paris"}')], "RED", "do not join"),
        ([FIRST, call('{"ci'), call('ty": "Paris"}', index=1)], "RED", "do not join"),
        ([FIRST, call('{"ci'), call('ty": "Paris"}', "get_weather")], "RED", "not `get_weather`"),
        ([FIRST, call('{"city": 7}')], "RED", "do not fit"),
        ([FIRST, call({"city": "Paris"})], "RED", "must both be strings"),
        ([FIRST, call("{}", index=None)], "RED", "has no `index`"),
        ([delta("It is sunny.")], "RED", "called no tool"),
        ([FIRST, call('{"ci'), {"error": {"message": "out of slots"}}], "RED", "out of slots"),
    ],
)
def test_a_streamed_tool_call_must_join_up(lab, pieces, verdict, why):
    def answer(body):
        if not body.get("stream"):
            return 200, completion("Paris")
        return (
            (200, [events(*pieces, delta(finish="tool_calls"), "[DONE]")])
            if "tools" in body
            else streamed("Hi.")
        )

    lab.server.routes[CHAT] = answer
    found, reasons = checked(lab, "tool-call", "/chat/required/streamed")
    assert found == verdict and why in reasons


@pytest.mark.parametrize(("shares_a_buffer", "verdict"), [(False, "GREEN"), (True, "RED")])
def test_concurrent_requests_each_get_their_own_answer(lab, shares_a_buffer, verdict):
    all_in, buffer = threading.Barrier(len(PET_NAMES)), {}

    def answer(body):
        if not body.get("stream"):
            return 200, completion(own_name(body))
        buffer["name"] = own_name(body)
        all_in.wait(30)
        return streamed(buffer["name"] if shares_a_buffer else own_name(body))

    lab.server.routes[CHAT] = answer
    assert checked(lab, "concurrent", "/chat/streamed", requests=len(PET_NAMES))[0] == verdict


@pytest.mark.parametrize(
    ("afterwards", "verdict", "why"),
    [
        ((200, completion("Biscuit")), "GREEN", ""),
        ((200, completion("and Pepper ran on.")), "RED", "and not `Biscuit`"),
        ((503, {"error": "the slot is busy"}), "RED", "status 503"),
    ],
)
def test_a_server_answers_after_a_hang_up(lab, afterwards, verdict, why):
    def endless():
        while True:
            yield events(delta("Pepper ran. "))
            time.sleep(0.01)

    def answer(body):
        has_left = any(asked and asked.get("stream") for _, asked, _ in lab.server.received)
        return (
            (200, endless())
            if body.get("stream")
            else afterwards
            if has_left
            else (200, completion("Biscuit"))
        )

    lab.server.routes[CHAT] = answer
    found, reasons = checked(lab, "hang-up")
    assert found == verdict and why in reasons


def test_a_reply_that_ends_first_tests_no_hang_up(lab):
    assert checked(lab, "hang-up")[0] == "UNMEASURED"


def forced(lab, monkeypatch, source):
    """The subject is a double of apr that runs `source` when it is asked for a GPU."""
    program = f"""
        if "--gpu" in sys.argv:
            assert os.environ["CUDA_VISIBLE_DEVICES"] in ("", "-1")
            {source}
        print("apr 1.0.0" if "--version" in sys.argv else '{{"text": "Paris.", "tokens_generated": 2}}')
    """
    monkeypatch.setenv("CRUX_OURS_BIN", str(program_double(lab.folder / "apr", program)))
    lab.config["subject"]["adapter"] = "apr"
    lab.profile["checks"] = ["forced-gpu"]
    return lab.measure()


@pytest.mark.parametrize(
    ("source", "verdict", "why"),
    [
        ("sys.exit('error: no CUDA device was found')", "GREEN", ""),
        ("print('no GPU; using the CPU', file=sys.stderr)", "RED", "ran without one"),
        ("sys.exit('error: bad model')", "RED", "without saying"),
        (r"sys.exit('warning: no GPU\nerror: bad model')", "RED", "without saying"),
        ("sys.exit('Error: No such option: --gpu')", "RED", "without saying"),
        ("print('no GPU', flush=True); os.kill(os.getpid(), 9)", "RED", "signal"),
    ],
)
def test_a_forced_gpu_is_refused_with_its_reason(lab, monkeypatch, source, verdict, why):
    forced(lab, monkeypatch, source)
    found, reasons = lab.explain("forced-gpu/lab/a.gguf/run")
    assert found == verdict and why in reasons


def test_the_override_never_reaches_the_subject(lab, monkeypatch):
    monkeypatch.setenv("SKIP_PARITY_GATE", "0")
    source = "sys.exit(0 if 'SKIP_PARITY_GATE' in os.environ else 'no GPU')"
    assert (forced(lab, monkeypatch, source).code, lab.run("gate").code) == (0, 0)
    monkeypatch.setenv("CRUX_PASS_ENV", "SKIP_PARITY_GATE")
    lab.file.unlink()
    assert "SKIP_PARITY_GATE would make its evidence invalid" in lab.measure().stdout
    assert lab.run("gate").rules == {"cell-unmeasured"}


def test_a_server_that_logs_the_override_gives_no_evidence(lab, monkeypatch):
    program = f"""
        from http.server import BaseHTTPRequestHandler, HTTPServer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write({json.dumps({"parity": NOT_RUN}).encode()})

        if "serve" in sys.argv:
            print("override: SKIP_PARITY_GATE=1", file=sys.stderr, flush=True)
            HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
        print("apr 1.0.0")
    """
    monkeypatch.setenv("CRUX_OURS_BIN", str(program_double(lab.folder / "apr", program)))
    lab.config["subject"]["adapter"] = "apr"
    verdict, reasons = checked(lab, "effective-config")
    assert verdict == "UNMEASURED" and "SKIP_PARITY_GATE is invalid" in reasons
