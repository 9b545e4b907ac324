"""The verdicts, exit codes and reports of `check`, against a test double of a server."""

import json
import os
import shutil
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from crux_contracts.cli.common import ALL_FORMATS
from crux_contracts.engines import endpoint, patience, serving
from crux_contracts.setup.check_choice import server_checks
from tests.support.replay import CHAT, MODEL
from tests.support.replay_faults import entry, refusing, saying, too_terse_to_stop, verdicts

KEY = "a-key-made-up-for-this-test"
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


@pytest.fixture(autouse=True)
def _no_pause_after_a_429(monkeypatch):
    monkeypatch.setattr(endpoint, "_USUAL_PAUSE_S", 0.001)


def test_a_healthy_server_gets_progress_then_a_line_a_check_and_leaves_no_file(
    cli, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result, names = cli("check", server.url), list(server_checks())
    *listed, thinking, images, memory, _, lacking, last = result.stdout.splitlines()
    names.remove("thinking")
    names.remove("images")
    assert images.split()[:2] == ["N/A", "images"]
    assert [line.split()[:2] for line in listed] == [["GREEN", name] for name in names]
    assert (thinking.split()[:2], "ollama (/api/chat)" in lacking) == (["N/A", "thinking"], True)
    assert " ".join(memory.split()).startswith("SKIPPED memory it cannot be measured for a URL")
    assert (result.code, last.startswith(f"OK: {len(names)} GREEN, 2 N/A, 1 skipped; model {MODEL}")) == (
        0,
        True,
    )
    assert all(f"] {name} " in result.stderr for name in names)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("status", [500, 501, 503])
def test_a_5xx_is_red_and_the_other_checks_still_run(check, server, status):
    server.fault = refusing("seed", status)
    result = check("seed stop")
    assert (result.code, verdicts(result)) == (1, {"seed": "RED", "stop": "GREEN"})
    assert f"got status {status}" in entry(result, "seed")["why"]


def test_a_dropped_connection_is_red(check, server):
    server.fault = refusing("seed", None)
    result = check("usage seed")
    assert (result.code, "closed the connection" in entry(result, "seed")["why"]) == (1, True)


@pytest.mark.parametrize("status", [400, 422])
def test_an_optional_feature_may_be_unsupported(check, server, status):
    server.fault = refusing("seed", status)
    result = check("usage seed")
    assert (result.code, verdicts(result)) == (0, {"usage": "GREEN", "seed": "REFUSED"})
    assert [(one["rule"], one["severity"]) for one in result.json["findings"]] == [
        ("check-refused", "warning")
    ]
    text = check("usage seed", output_format="text").stdout
    assert ("UNSUPPORTED  seed" in text, "OK: 1 GREEN, 1 unsupported;" in text) == (True, True)
    assert "REFUSED" not in text
    strict = check("usage seed", "--strict")
    assert (strict.code, strict.rules) == (1, {"check-refused"})


@pytest.mark.parametrize(
    ("parameter", "name"),
    [("stop", "stop"), ("stream", "stream"), ("stream", "usage"), ("stream", "hang-up")],
)
def test_streaming_and_stop_may_not(check, server, parameter, name):
    server.fault = refusing(parameter)
    result = check(f"seed {name}")
    assert (result.code, result.rules) == (1, {"check-refused"})


def test_nor_may_a_token_limit(check, server):
    server.fault = lambda answer: (refusing("max_tokens")(answer), refusing("max_completion_tokens")(answer))
    assert check("answer max-tokens").code != 0


def test_a_check_that_could_not_tell_is_exit_2(check, server):
    server.fault = too_terse_to_stop
    result = check("usage stop")
    assert (result.code, verdicts(result)) == (2, {"usage": "GREEN", "stop": "INCONCLUSIVE"})
    assert result.json["declined"].startswith("`stop chat/streamed` could not tell")
    assert check("usage stop", "--strict").code == 1


def test_with_no_green_check_the_exit_code_is_2(check, server):
    server.fault = refusing("seed")
    result = check("seed")
    assert (result.code, result.json["declined"]) == (2, "no check is GREEN")


def test_a_4xx_is_red_if_the_request_fails_without_the_parameter_too(check, server):
    server.fault = lambda answer: "dragon" in str(answer.asked) and answer.refuse(400)
    result = check("usage seed")
    assert (result.code, verdicts(result)) == (1, {"usage": "GREEN", "seed": "RED"})
    assert {"seed" in one.asked for one in server.received if one.status == 400} == {True, False}


@pytest.mark.parametrize(
    "is_refused",
    [
        lambda asked: len(asked["messages"]) > 1,
        lambda asked: "dragon" in str(asked) and asked["max_tokens"] > 1,
    ],
    ids=["earlier-turns", "a-longer-reply"],
)
def test_a_conversation_and_a_token_limit_are_not_parameters_to_refuse(check, server, is_refused):
    server.fault = lambda answer: answer.path == CHAT and is_refused(answer.asked) and answer.refuse(400)
    result = check("answer seed history")
    assert result.code == 1
    assert "REFUSED" not in (verdicts(result)["seed"], verdicts(result)["history"])


@pytest.mark.parametrize(
    ("name", "fault", "blamed"),
    [
        ("usage", refusing("stream_options"), "`stream_options`"),
        ("max-tokens", refusing("max_completion_tokens"), "`max_completion_tokens`"),
        ("max-tokens", refusing("stream"), "`stream`"),
        ("seed", refusing("seed"), "`seed`"),
        ("system-prompt", lambda one: "'system'" in str(one.asked) and one.refuse(400), "`system` messages"),
        ("completions", lambda one: one.path == "/v1/completions" and one.refuse(404), "`/v1/completions`"),
    ],
)
def test_a_refusal_names_only_what_is_refused(check, server, name, fault, blamed):
    server.fault = fault
    assert entry(check(name), name)["why"].startswith(f"the server refuses {blamed} with status")


def test_a_server_may_insist_on_the_successor_of_max_tokens(check, server):
    def insists(answer):
        if "max_tokens" in answer.asked:
            answer.refuse(400, "use max_completion_tokens")

    server.fault = insists
    result = check("usage max-tokens stop")
    assert verdicts(result) == {"usage": "GREEN", "max-tokens": "REFUSED", "stop": "GREEN"}


def test_an_error_that_only_lists_the_known_parameters_does_not_change_the_limit(check, server):
    listing = "unknown field; expected max_tokens or max_completion_tokens"
    server.fault = lambda answer: "stream" in answer.asked and answer.refuse(400, listing)
    assert entry(check("max-tokens"), "max-tokens")["why"].startswith("the server refuses `stream` with")


def test_a_5xx_from_the_list_of_models_is_red(check, server):
    server.fault = lambda answer: answer.path == "/v1/models" and answer.refuse(500)
    result = check("usage")
    assert (result.code, "GET /v1/models failed" in entry(result, "usage")["why"]) == (1, True)


@pytest.mark.parametrize(
    ("status", "code", "word"), [(401, 1, "RED"), (403, 1, "RED"), (429, 2, "UNMEASURED")]
)
def test_being_turned_away_is_never_a_refusal(check, server, status, code, word):
    server.fault = refusing("seed", status)
    result = check("usage seed")
    assert (result.code, verdicts(result)) == (code, {"usage": "GREEN", "seed": word})
    assert f"status {status}" in entry(result, "seed")["why"]


def test_a_429_that_passes_is_waited_out(check, server):
    statuses = [429, 429]
    server.fault = lambda answer: answer.path == CHAT and statuses and answer.refuse(statuses.pop())
    assert (check("usage").code, statuses) == (0, [])


@pytest.mark.parametrize(("status", "code"), [(400, 2), (401, 2), (403, 2), (404, 2), (429, 2), (500, 1)])
def test_a_server_that_answers_no_chat_is_asked_for_one_check_only(check, server, status, code):
    server.fault = refusing("messages", status)
    result = check("answer seed")
    first = "RED" if code == 1 else "UNMEASURED"
    assert (result.code, verdicts(result)) == (code, {"answer": first, "seed": "SKIPPED"})
    assert code == 1 or result.json["declined"].startswith("a plain chat request was never answered")


@pytest.fixture
def hang(monkeypatch):
    """Holds a request until the test ends. The waits are cut to two seconds, which a busy machine needs."""
    for name, value in {"_SHORTEST_S": 2.0, "_SHORTEST_PROBE_S": 2.0, "_SLACK": 0}.items():
        monkeypatch.setattr(patience, name, value)
    over = threading.Event()
    yield lambda: over.wait(120)
    over.set()


def test_a_hung_server_costs_one_short_wait_and_two_probes(check, server, hang):
    held = []

    def hangs_for_good(answer):
        if held or "seed" in answer.asked:
            held.append(answer)
            hang()

    server.fault = hangs_for_good
    result = check("usage seed stop stream history")
    usage, seed, *rest = result.json["checks"]
    assert (result.code, usage["verdict"], seed["verdict"], len(held)) == (1, "GREEN", "RED", 3)
    assert ("the server hung" in seed["why"], seed["seconds"] < 15) == (True, True)
    assert [(one["verdict"], serving.GONE in one["why"]) for one in rest] == [("UNMEASURED", True)] * 3
    assert "server-left-silent" in result.rules


def test_after_one_hung_request_a_live_server_gets_the_other_checks(check, server, hang):
    server.fault = lambda answer: "seed" in answer.asked and hang()
    result = check("usage seed stop")
    assert (result.code, verdicts(result)) == (1, {"usage": "GREEN", "seed": "RED", "stop": "GREEN"})


def test_a_server_that_hangs_from_the_start_is_red(check, server, hang):
    server.fault = lambda answer: answer.path == CHAT and hang()
    result = check("answer seed", "--timeout", "5")
    assert (result.code, verdicts(result)) == (1, {"answer": "RED", "seed": "SKIPPED"})


def test_fail_fast_stops_at_a_red_check_and_not_at_a_refused_one(check, server):
    server.fault = lambda answer: (refusing("n")(answer), refusing("seed", 500)(answer))
    result = check("usage choices seed stop", "--fail-fast")
    assert verdicts(result) == {"usage": "GREEN", "choices": "REFUSED", "seed": "RED", "stop": "SKIPPED"}
    assert (result.code, any("stop" in one.asked for one in server.received)) == (1, False)


def test_only_runs_each_named_check_once_and_the_quick_ones_first(check):
    assert [one["name"] for one in check("history usage history").json["checks"]] == ["usage", "history"]


@pytest.mark.parametrize(("name", "said"), [("sead", "did you mean `seed`"), ("tok", "needs a project")])
def test_only_with_a_wrong_name_sends_nothing(check, server, name, said):
    result = check(name, output_format="text")
    assert (result.code, said in result.stderr, server.received) == (2, True, [])
    assert "The checks are: " in result.stderr


def test_json_is_a_report_with_a_cell_for_each_case(check, server):
    server.fault = lambda answer: (refusing("n")(answer), refusing("seed", 500)(answer))
    report = check("usage choices seed").json
    assert (report["schema"], report["verdict"], report["model"]) == ("crux-report/v1", "fail", MODEL)
    assert {one["id"]: (one["verdict"], one["state"]) for one in report["cells"]} == {
        **{
            f"usage/local/{MODEL}/chat/{case}": ("GREEN", "passed")
            for case in ("streamed", "whole", "longer")
        },
        **{f"choices/local/{MODEL}/chat/{case}": ("REFUSED", "missing") for case in ("streamed", "whole")},
        f"seed/local/{MODEL}/chat": ("RED", "failed"),
    }


@pytest.mark.parametrize("output_format", ALL_FORMATS)
def test_each_format_has_the_same_exit_code_and_shows_the_failure(check, server, output_format):
    assert check("seed", output_format=output_format).code == 0
    server.fault = refusing("seed", 500)
    result = check("usage seed", output_format=output_format)
    assert (result.code, "got status 500" in result.stdout, "curl -sS" in result.stdout) == (1, True, True)
    {"json": json.loads, "sarif": json.loads, "junit": ElementTree.fromstring}.get(output_format, str)(
        result.stdout
    )
    server.fault = refusing("messages", 404)
    assert check("seed", output_format=output_format).code == 2


def test_junit_has_no_failure_where_the_exit_code_is_0(check, server):
    server.fault = refusing("seed")
    result = check("usage seed", output_format="junit")
    suites = ElementTree.fromstring(result.stdout)
    assert (result.code, suites.get("failures"), suites.get("errors")) == (0, "0", "0")


def test_output_goes_to_a_file(check, tmp_path):
    assert check("usage", "--output", tmp_path / "report.json").stdout == ""
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "pass"


def test_a_failure_says_what_was_sent_received_and_expected(check, server):
    server.fault = saying("over and over it jumps", lambda asked: "stop" in asked and "stream" not in asked)
    shown = " ".join(check("stop", output_format="text").stdout.split())
    for part in (
        "stop: the reply holds the stop string 'jumps'",
        f"sent: POST {CHAT} ",
        '"stop": "jumps"} received: status 200, text "over and over it jumps"',
        "expected: The reply ends just before the stop string",
        f"repeat: curl -sS {server.url}{CHAT} ",
    ):
        assert part in shown


@needs_curl
@pytest.mark.parametrize(
    ("name", "held"),
    [("stop", "'stop':"), ("unicode", "🦊"), ("long-prompt", "7391"), ("context-overflow", "The road")],
)
def test_the_curl_line_repeats_the_request(check, server, monkeypatch, name, held):
    def fails(answer):
        if answer.path == "/props":  # so that the prompt is too long for one argument of a program
            answer.refuse(404)
        elif answer.path == CHAT and held in str(answer.asked):
            answer.refuse(500, "it broke")

    server.fault = fails
    monkeypatch.setenv("CRUX_SERVER_KEY", KEY)
    lines = check(name, output_format="text").stdout.splitlines()
    [curl] = [line.removeprefix("  repeat:") for line in lines if line.startswith("  repeat:")]
    failed = next(one for one in server.received if one.status == 500)
    server.received.clear()
    environment = {"PATH": os.environ["PATH"], "CRUX_SERVER_KEY": KEY}
    done = subprocess.run(["sh", "-c", curl], env=environment, capture_output=True, text=True, check=True)
    assert (server.received, done.stdout, len(curl) < 2000) == ([failed], failed.body, True)


@pytest.mark.parametrize(
    ("variable", "sent"), [("CRUX_SERVER_KEY", f"Bearer {KEY}"), ("OPENAI_API_KEY", None)]
)
def test_only_the_servers_own_key_is_sent(check, server, monkeypatch, variable, sent):
    monkeypatch.setenv(variable, KEY)
    assert (check("usage").code, {one.key for one in server.received}) == (0, {sent})


@pytest.mark.parametrize("output_format", ["text", "json"])
@pytest.mark.parametrize(("path", "status"), [("/v1/models", 401), (CHAT, 401), (CHAT, 500)])
def test_a_key_that_the_server_quotes_is_not_printed(check, server, monkeypatch, output_format, path, status):
    monkeypatch.setenv("CRUX_SERVER_KEY", KEY)
    server.fault = lambda answer: answer.path == path and answer.refuse(status, f"bad: {answer.key}")
    result = check("usage", output_format=output_format)
    printed = " ".join((result.stdout + result.stderr).split())
    assert ("Bearer {secret}" in printed, KEY in printed) == (True, False)


@pytest.mark.parametrize("key", ["x", "none", "role", "1234"])
def test_a_stand_in_for_a_key_does_not_spoil_the_replies(check, monkeypatch, key):
    monkeypatch.setenv("CRUX_SERVER_KEY", key)
    assert set(verdicts(check("answer stream logprobs")).values()) == {"GREEN"}


def test_a_server_that_wants_a_key_says_where_to_put_it(check, server):
    server.fault = lambda answer: answer.refuse(401)
    result = check("usage", output_format="text")
    assert (result.code, "CRUX_SERVER_KEY" in result.stderr, server.received[0].key) == (2, True, None)
