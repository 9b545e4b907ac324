"""`check` exits 0 only if it showed that the server is right. The servers are test doubles."""

import json
import re

import pytest

from tests.support.engine_doubles import server_double
from tests.support.replay import CHAT, replay_double
from tests.support.replay_faults import about, entry, refusing, replying, retelling, saying, verdicts


@pytest.fixture
def baseline():
    with replay_double() as double:
        yield double


def test_replies_that_turn_to_gibberish_early_do_not_pass(check, server):
    server.fault = saying("1, 2, 3, 4, 5, 6, 7, 8, 9, qzx vbn plk wrt", about("Count from"))
    assert check("usage answer").code != 0


@pytest.mark.parametrize("is_streamed", [True, False])
def test_noise_that_starts_late_is_red_in_a_stream_and_in_a_whole_reply(check, server, is_streamed):
    text = ", ".join(map(str, range(1, 33))) + " qzx vbn plk wrt zzk jjq xkcd vvb nmq rrt"

    def fault(answer):
        if about("Count from")(answer.asked) and bool(answer.asked.get("stream")) is is_streamed:
            replying(answer, text)

    server.fault = fault
    assert "turned to noise" in entry(check("answer"), "answer")["why"]


@pytest.mark.parametrize(
    ("error", "word"),
    [
        ("This model's maximum context length is 2048 tokens", "N/A"),
        ("upstream returned 400: context deadline exceeded", "INCONCLUSIVE"),
        ("maximum context length is 32768 tokens, max_tokens must be at least 128", "INCONCLUSIVE"),
    ],
)
def test_a_long_prompt_does_not_apply_only_if_the_error_names_a_small_context(check, server, error, word):
    def fault(answer):
        if answer.path == "/props" or (answer.path == CHAT and about("7391")(answer.asked)):
            answer.refuse(400, error)

    server.fault = fault
    assert verdicts(check("long-prompt")) == {"long-prompt": word}


@pytest.mark.parametrize(
    ("name", "right", "wrong"), [("answer", "Tokyo", "Kyoto"), ("long-prompt", "7391", "1111")]
)
def test_a_miss_that_a_check_forgives_is_red_if_the_baseline_was_right(
    check, server, baseline, name, right, wrong
):
    server.fault = retelling(lambda text: text.replace(right, wrong))
    assert verdicts(check(name))[name] != "RED"
    result = check(name, "--against", baseline.url)
    assert (result.code, verdicts(result)) == (1, {name: "RED"})
    baseline.fault = server.fault
    assert verdicts(check(name, "--against", baseline.url))[name] != "RED"


@pytest.mark.parametrize(("gap", "word"), [(0.2, "GREEN"), (3, "RED")])
def test_unless_its_logprobs_show_a_near_tie(check, server, baseline, gap, word):
    def saying_city(city):
        def fault(answer):
            if about("capital of Japan")(answer.asked):
                replying(answer, city)
                if answer.asked.get("logprobs"):
                    top = [{"token": "Kyoto", "logprob": -0.6}, {"token": "Tokyo", "logprob": -0.6 - gap}]
                    body = json.loads(answer.body)
                    body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
                    answer.body = json.dumps(body)

        return fault

    server.fault, baseline.fault = saying_city("Kyoto"), saying_city("Tokyo")
    assert verdicts(check("answer", "--against", baseline.url)) == {"answer": word}


@pytest.mark.parametrize(
    ("properties", "word", "code"),
    [
        ({"chat_template": "{{ messages }}"}, "N/A", 0),
        ({"chat_template_caps": {"supports_tool_calls": False}}, "N/A", 0),
        ({"chat_template": "{{ tools }}{{ messages }}"}, "INCONCLUSIVE", 2),
        ({}, "INCONCLUSIVE", 2),
    ],
)
def test_tools_do_not_apply_only_if_the_template_shows_it(check, server, properties, word, code):
    def drops_tools(answer):
        if answer.path == "/props":
            answer.status, answer.body = 200, json.dumps(properties)
        elif answer.path == CHAT and re.search("weather", str(answer.asked), re.IGNORECASE):
            replying(answer, "It is sunny.")

    server.fault = drops_tools
    result = check("usage tool-call")
    assert (verdicts(result)["tool-call"], result.code) == (word, code)


@pytest.mark.parametrize("status", [None, 502])
def test_a_server_that_died_after_its_last_reply_fails(check, server, status):
    check("usage")
    asked = sum(one.path == CHAT for one in server.received)
    server.received.clear()

    def dies(answer):
        if sum(one.path == CHAT for one in server.received) >= asked:
            answer.status = status

    server.fault = dies
    result = check("usage")
    assert (result.code, verdicts(result), result.rules) == (1, {"usage": "GREEN"}, {"server-left-silent"})


def test_fail_fast_does_not_ask_the_baseline_every_check_first(check, server, baseline):
    server.fault = refusing("messages", 500)
    assert check("", "--against", baseline.url, "--fail-fast").code == 1
    assert not any("seed" in one.asked for one in baseline.received)


def test_a_redirect_is_named_and_not_followed(cli, server):
    with server_double({"/v1/models": (307, {}, ("Location", f"{server.url}/v1/models"))}) as moved:
        result = cli("check", moved.url)
    assert (result.code, f"redirects to {server.url}" in result.stderr, server.received) == (2, True, [])
