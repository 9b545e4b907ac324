"""Healthy servers and models that differ from the captured one raise no alarm. All are test doubles."""

import json
import random

import pytest

from tests.support.replay import CHAT, MODEL
from tests.support.replay_faults import (
    about,
    entry,
    is_the_whole_count,
    replying,
    retelling,
    rewriting,
    verdicts,
)

COPIED = "the quick brown fox jumps over the lazy dog near the river bank"
THOUGHT = f"I am to repeat {COPIED}, and change nothing. "


def opens_with_the_same_words(answer):
    sampler, limit = random.Random(answer.asked.get("seed")), answer.asked["max_tokens"]
    replies = [
        [*(f"word{at}" for at in range(24)), *(f"name{sampler.random()}" for _ in range(99))]
        for _ in range(answer.asked.get("n", 1))
    ]
    replying(answer, [" ".join(words[:limit]) for words in replies], "length")


def always_thinks(answer):
    """As vLLM does, it looks for stop strings in the thinking, and refuses a budget over its context."""
    limit, stop = answer.asked["max_tokens"], answer.asked.get("stop", [])
    stops = [one for one in ([stop] if isinstance(stop, str) else stop) if one in THOUGHT]
    if limit > 2048:
        answer.refuse(400, "'max_tokens' is too large: the context has 2048 tokens")
    elif limit < 100:
        replying(answer, "", "length", reasoning_content=THOUGHT[:limit])
    elif stops:
        replying(answer, "", reasoning_content=THOUGHT.partition(stops[0])[0])
    else:
        replying(answer, COPIED, reasoning_content=THOUGHT)


def needs_80_tokens_for_a_call(answer):
    """As vLLM does, it gives no part of a call that was cut off."""
    call = {"index": 0, "id": "a", "type": "function"}
    call["function"] = {"name": "get_weather", "arguments": '{"city": "Paris"}'}
    if "tools" not in answer.asked or answer.asked.get("tool_choice") == "none":
        replying(answer, "I cannot tell.")
    elif answer.asked["max_tokens"] < 80:
        replying(answer, "", "length")
    else:
        replying(answer, "", "tool_calls", tool_calls=[call])
    answer.body = answer.body.replace(
        '"prompt_tokens": ', '"prompt_tokens": ' + "1" * ("tools" in answer.asked)
    )


def has_the_models_own_penalty(answer):
    top = [{"token": "Waves", "logprob": -0.7}, {"token": "Water", "logprob": -0.9}]
    chosen = top[answer.asked.get("repetition_penalty") != 1]
    replying(answer, chosen["token"])
    entries = json.dumps({"content": [chosen | {"top_logprobs": top}]})
    answer.body = answer.body.replace('"finish_reason"', f'"logprobs": {entries}, "finish_reason"')


def words_errors_as_fastapi_does(answer):
    if answer.status != 200:
        answer.status, answer.body = 422, json.dumps({"detail": [{"loc": ["body"], "msg": "Field required"}]})


def hides_its_thinking(body):
    body["usage"] = {"completion_tokens": 500}


@pytest.mark.parametrize(
    ("name", "healthy", "word"),
    [
        ("seed", opens_with_the_same_words, "GREEN"),
        ("choices", opens_with_the_same_words, "GREEN"),
        ("stop", always_thinks, "GREEN"),
        ("bad-input", words_errors_as_fastapi_does, "GREEN"),
        ("unicode", rewriting(hides_its_thinking, about("Repeat")), "GREEN"),
        (
            "answer",
            retelling(lambda text: f"The numbers from 1 to 300:\n{text}", is_the_whole_count),
            "GREEN",
        ),
        ("concurrent", lambda answer: replying(answer, "Your dog is called Biscuit."), "INCONCLUSIVE"),
        ("tool-call", needs_80_tokens_for_a_call, "GREEN"),
        ("logprobs", has_the_models_own_penalty, "GREEN"),
        ("system-prompt", lambda answer: replying(answer, "I cannot know that."), "INCONCLUSIVE"),
    ],
)
def test_it_is_not_red(check, server, name, healthy, word):
    server.fault = lambda answer: answer.path == CHAT and healthy(answer)
    result = check(name)
    assert verdicts(result) == {name: word}, entry(result, name)["why"]


def test_a_system_message_that_is_counted_and_not_read_is_red(check, server):
    def reads_only_the_last(answer):
        is_told = "Biscuit" in answer.asked["messages"][-1]["content"]
        replying(answer, "Biscuit." if is_told else "I cannot know that.")

    server.fault = lambda answer: answer.path == CHAT and reads_only_the_last(answer)
    assert "whatever it says" in entry(check("system-prompt"), "system-prompt")["why"]


def test_the_context_size_is_that_of_the_model_under_test(check, server):
    def lists_two(answer):
        if answer.path == "/props":
            answer.refuse(404)
        elif answer.path == "/v1/models":
            sizes = {"large": 32768, MODEL: 2048}
            answer.body = json.dumps(
                {"data": [{"id": name, "max_model_len": n} for name, n in sizes.items()]}
            )
        elif about("7391")(answer.asked):
            answer.refuse(400, "too long")

    server.fault = lists_two
    assert verdicts(check("long-prompt", "--model", MODEL)) == {"long-prompt": "N/A"}
