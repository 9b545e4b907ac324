"""`--gentle`, and limits on latency, for a server that is in use. The servers are test doubles."""

import json
import threading
import time

import pytest

from crux_contracts.engines.endpoint import Response
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.engines.throttle import Throttle
from crux_contracts.model.deployment import Gentle
from crux_contracts.plugin import ServerCheck
from crux_contracts.system.threads import in_threads
from tests.support.comparing import Comparing
from tests.support.gateway import gateway
from tests.support.replay import CHAT

FAST = ("--gentle-rate", "1e6", "--api", "chat")
UNSAFE = {"bad-input", "concurrent", "context-overflow", "endurance", "fields", "hang-up", "long-prompt"}
UNSAFE |= {"images", "state"}  # `state` in part


def answered(status=200):
    return Response(["POST", CHAT], [], status=status)


def test_it_sends_only_safe_checks_and_names_the_others(cli, server, tmp_path):
    result = cli("check", server.url, *FAST, "--format", "json", "--save", str(tmp_path / "saved"))
    skipped = {one["name"] for one in result.json["checks"] if "server in use" in (one["why"] or "")}
    assert (result.code, skipped) == (0, UNSAFE)
    assert {one.status for one in server.received if one.path == CHAT} == {200}
    assert (
        "gentle: {requests_per_minute: 1000000.0, tokens: 100000}"
        in (tmp_path / "saved/crux.yaml").read_text()
    )


def test_a_plug_in_that_does_not_say_is_not_gentle():
    assert not ServerCheck.is_gentle


@pytest.mark.parametrize("words", [["--only", "fields"], ["--min-throughput", "1"]])
def test_what_is_not_safe_is_refused_even_by_name(cli, server, words):
    result = cli("check", server.url, *FAST, *words)
    assert (result.code, "--gentle rules out" in result.stderr) == (2, True)
    assert CHAT not in {one.path for one in server.received}


@pytest.mark.parametrize("check", ["hang-up", {"speed": {"min_throughput": 1}}])
def test_a_contract_cannot_owe_an_unsafe_check_of_a_server_in_use(served, server, check):
    served.config["subject"]["gentle"] = {"requests_per_minute": 1e6}
    served.profile["checks"] = [check]
    served.save()
    served.run("derive")
    assert "not safe on a server in use" in served.measure().stdout
    assert (served.run("gate").code, CHAT in {one.path for one in server.received}) == (1, False)


def test_the_limit_on_tokens_holds_and_is_no_pass(check, server):
    result = check("usage stop", *FAST, "--gentle-tokens", "400")
    replies = [json.loads(one.body) for one in server.received if one.path == CHAT and one.body[0] == "{"]
    assert 0 < sum(one["usage"]["total_tokens"] for one in replies if "usage" in one) <= 400
    assert (result.code, "the limit of 400 tokens is reached" in result.stdout) == (2, True)


def test_a_baseline_that_reaches_its_limit_is_no_pass(cli):
    def count_more(answer):
        answer.body = answer.body.replace('"completion_tokens":', '"completion_tokens":9000')

    with gateway() as new, gateway() as old:
        old.fault = count_more
        words = ("--only", "system-prompt", "--only", "history", "--gentle-tokens", "9000")
        result = cli("check", new.url, "--against", old.url, *FAST, *words)
    assert (result.code, "the limit of 9000 tokens" in result.stdout) == (2, True)


def test_the_rate_holds_from_the_first_request_to_the_last(cli):
    with gateway() as server:
        cli("check", server.url, "--only", "usage/chat/whole", "--gentle-rate", "1200")
    times = [one.at for one in server.arrivals]
    assert times[-1] - times[0] >= 0.05 * (len(times) - 2) > 0


def test_requests_from_several_threads_go_one_at_a_time():
    throttle, busy = Throttle(Gentle(requests_per_minute=1e6)), threading.Lock()

    def exchange():
        is_alone = busy.acquire(blocking=False)
        time.sleep(0.01)
        if is_alone:
            busy.release()
        return answered(200 if is_alone else 409)

    assert {one.status for one in in_threads(lambda _: throttle.send("{}", exchange), range(4))} == {200}


def test_a_server_that_keeps_failing_is_left_alone():
    throttle = Throttle(Gentle(requests_per_minute=1e6))
    for status in [500] * 9 + [200] + [500] * 10:
        throttle.send("{}", lambda status=status: answered(status))
    with pytest.raises(Unavailable, match="10 requests in a row"):
        throttle.send("{}", answered)


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--max-first-token", "5", "--only", "speed"], 0, "first-token-short"),
        (["--max-first-token", "0.001", "--only", "usage/chat/whole"], 1, "`max_first_token_s` is 0.001"),
        (["--min-rate", "5000", "--only", "speed/decode-early"], 1, "`min_decode_rate` is 5000"),
    ],
)
def test_a_limit_on_latency_needs_no_baseline(tmp_path, monkeypatch, cli, words, code, said):
    pair = Comparing(tmp_path, monkeypatch, cli)
    result = cli("check", pair.target("new"), *words, *FAST)
    assert (result.code, said in " ".join(result.stdout.split())) == (code, True)
