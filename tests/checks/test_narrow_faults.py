"""Faults that show in one corner of a check only. The server is a test double."""

import json
import re

import pytest

from tests.support.replay import CHAT
from tests.support.replay_faults import about, entry, is_the_whole_count, replying, retelling, rewriting

WIDE = "[\u0800-\U0010ffff]"
NOISE = " of lamp Were quickly the ocean's 4 under maybe seventh Paris code and however blue"


def is_streamed(asked):
    return asked.get("stream")


def counted(count):
    def change(body):
        if usage := body.get("usage"):
            usage.update(completion_tokens=count, total_tokens=usage["prompt_tokens"] + count)

    return change


def garbage_after_a_result(answer):
    if about('"role": "tool"')(answer.asked):
        replying(answer, "<|im_end|>!!!!!!!!", "length")


def the_call_is_not_parsed(answer):
    if "tools" in answer.asked and "tool_choice" not in answer.asked:
        replying(answer, '<tool_call>{"name": "get_weather", "arguments": {"city": "Paris"}}</tool_call>')


def a_streamed_call_is_not_parsed(answer):
    if is_streamed(answer.asked):
        the_call_is_not_parsed(answer)


def the_call_has_no_id(answer):
    answer.body = re.sub(r'"id": ?"\w{32}"', '"id": null', answer.body)


def the_call_is_swallowed(answer):
    if "tools" in answer.asked and "tool_choice" not in answer.asked:
        replying(answer, "")


def the_call_comes_late_and_is_not_parsed(answer):
    the_call_is_not_parsed(answer)
    if "<tool_call>" in answer.body and answer.asked["max_tokens"] < 100:
        replying(answer, "Let me look that up", "length")
        answer.body = answer.body.replace('"prompt_tokens": ', '"prompt_tokens": 1')


def one_stream_never_ends(answer):
    if about("🦊")(answer.asked):
        answer.body = answer.body.replace("data: [DONE]", "")


def streamed_arguments_lose_a_piece(answer):
    if is_streamed(answer.asked):
        answer.body = answer.body.replace("Paris", "is")


def the_raw_route_overruns(answer):
    if answer.path == "/v1/completions" and not is_streamed(answer.asked):
        body = json.loads(answer.body)
        counted(30)(body)
        answer.body = json.dumps(body)


def the_raw_stream_never_ends(answer):
    if answer.path == "/v1/completions":
        answer.body = answer.body.replace("data: [DONE]", "")


def a_prompt_that_fits_is_refused(answer):
    if answer.path == CHAT and len(str(answer.asked)) > 5000:
        answer.refuse(400, "failed to process batch")


FAULTS = [
    (
        "stream",
        retelling(lambda text: re.sub(WIDE, "\ufffd", text), is_streamed),
        "differs from the whole one",
    ),
    ("stream", retelling(lambda text: text.replace("🦊", "?"), is_streamed), "differs from the whole one"),
    ("unicode", retelling(lambda text: text.replace("🦊", "\ufffd")), "asked to copy '🦊 fox'"),
    ("unicode", retelling(lambda text: re.sub(WIDE, "", text)), "characters are lost"),
    ("concurrent", retelling(lambda text: f"{text}<|im_end|>", about("Waffle")), "the special token"),
    ("tool-result", garbage_after_a_result, "the special token"),
    ("tool-call", the_call_is_not_parsed, "a call is left in the text"),
    ("tool-call", a_streamed_call_is_not_parsed, "a call is left in the text"),
    ("tool-call", the_call_has_no_id, "the call has no `id`"),
    ("tool-call", the_call_is_swallowed, "neither text nor a call"),
    ("tool-call", the_call_comes_late_and_is_not_parsed, "a call is left in the text"),
    ("stream", one_stream_never_ends, "[DONE]"),
    ("tool-call", streamed_arguments_lose_a_piece, "the streamed call has the arguments"),
    ("completions", the_raw_route_overruns, "`max_tokens` is 6"),
    ("completions", the_raw_stream_never_ends, "[DONE]"),
    ("usage", rewriting(counted(11), is_streamed), "`completion_tokens` is 11"),
    ("answer", rewriting(counted(128), about("to 300")), "cut the reply at 128"),
    (
        "answer",
        retelling(lambda text: f"From 1 to 300:\n{text[:250]}{NOISE}", is_the_whole_count),
        "to noise",
    ),
    ("long-prompt", a_prompt_that_fits_is_refused, "its context holds 8192 tokens"),
]


@pytest.mark.parametrize(("name", "fault", "said"), FAULTS, ids=[f"{one[0]}: {one[2]}" for one in FAULTS])
def test_it_is_red(check, server, name, fault, said):
    server.fault = fault
    result = entry(check(name), name)
    assert (result["verdict"], said in result["why"]) == ("RED", True), result["why"]


def test_state_that_leaks_for_good_is_red(check, server):
    def sticks(answer):
        if any("frequency_penalty" in one.asked for one in server.received):
            replying(answer, "The end")

    server.fault = lambda answer: answer.path == CHAT and sticks(answer)
    assert entry(check("repeat"), "repeat")["why"].startswith("after another request")


def once(change):
    seen = []

    def fault(answer):
        if not seen and change(answer) is not False:
            seen.append(answer)

    return fault


def empty_about(name):
    return once(lambda answer: about(name)(answer.asked) and replying(answer, "", "length"))


def test_an_empty_reply_that_does_not_come_again_is_not_taken_for_thinking(check, server):
    server.fault = empty_about("Waffle")
    assert "the reply is empty" in entry(check("concurrent"), "concurrent")["why"]


def test_a_request_that_failed_is_not_asked_again_for_a_thought_beside_it(check, server):
    fails = once(lambda answer: about("Mango")(answer.asked) and answer.refuse(500))
    thinks = once(lambda answer: about("Waffle")(answer.asked) and replying(answer, "<think>So", "length"))
    server.fault = lambda answer: (fails(answer), thinks(answer))
    assert "got status 500" in entry(check("concurrent"), "concurrent")["why"]


def test_a_name_that_stays_crossed_does_not_pass(check, server):
    server.fault = lambda answer: about("Waffle")(answer.asked) and replying(answer, "Biscuit.")
    assert check("concurrent").code == 2


def test_a_token_that_is_unlikely_by_chance_is_not_taken_for_a_penalty(check, server):
    def samples(answer):
        if answer.asked.get("logprobs"):
            top = [{"token": "Waves", "logprob": -0.7}, {"token": "Water", "logprob": -0.9}]
            chosen = top[sum("logprobs" in one.asked for one in server.received) % 2]
            replying(answer, chosen["token"])
            entries = json.dumps({"content": [chosen | {"top_logprobs": top}]})
            answer.body = answer.body.replace('"finish_reason"', f'"logprobs": {entries}, "finish_reason"')

    server.fault = samples
    assert "is likelier" in entry(check("logprobs", "--api", "chat"), "logprobs")["why"]
