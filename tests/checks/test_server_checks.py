"""Each server check against a test double that replays a healthy llama-server."""

import json
import re
import uuid

import pytest

from crux_contracts.setup.check_choice import server_checks
from tests.support.cases import by_check, judged, judged_counterexamples
from tests.support.official import assert_read_alike
from tests.support.replay import CHAT, NOT_FOR_ITS_MODEL, captured, replay_double
from tests.support.replay_faults import cases, rewriting, saying

NAMES = [name for name in server_checks() if name not in NOT_FOR_ITS_MODEL]
each_check = pytest.mark.parametrize("name", NAMES)


def with_choices(*texts):
    choices = [
        {"index": at, "message": {"content": text}, "finish_reason": "stop"} for at, text in enumerate(texts)
    ]
    return json.dumps({"choices": choices})


def one_choice_is_empty(answer):
    answer.body = with_choices("Aurora", "") if "n" in answer.asked else answer.body


def never_repeats(answer):
    answer.body = with_choices(uuid.uuid4().hex) if "seed" in answer.asked else answer.body


def loses_the_first_piece(answer):
    if answer.asked.get("stream"):
        answer.body = re.sub(r'"content": ?"[^"]+"', '"content":""', answer.body, count=1)


RETRIED = {
    "turn-never-ends": (
        "answer",
        rewriting(lambda body: [one.update(finish_reason="length") for one in body["choices"]]),
        "no one-sentence answer ended its turn",
    ),
    "choice-empty": ("choices", one_choice_is_empty, "a choice is empty"),
    "seed-ignored": ("seed", never_repeats, "the seed 13 gave"),
    "never-samples": ("seed", saying("The same name"), "four seeds all gave"),
    "first-piece-lost": ("stream", loses_the_first_piece, "differs from the whole one"),
}
"""These counterexamples are unmeasured: their check asks again, and the receipt lacks that request."""
ASKS_AGAIN = {
    *RETRIED,
    "field-got-500",
    "call-left-in-the-text",
    "finish-reason-wrong",
    "noise-after-a-long-prompt",
    "not-the-likeliest",
    "parameter-ignored",
    "reply-of-another",
    "still-samples",
    "reply-changed",
}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    """By check, the result of each of its cases."""
    with pytest.MonkeyPatch.context() as patch, replay_double() as server:
        patch.setenv("CRUX_CACHE", str(tmp_path_factory.mktemp("cache")))
        return by_check(server.url, NAMES)


def with_each_reply(seen, **fields):
    return seen.but(exchanges=[one.model_copy(update=fields) for one in seen.exchanges])


@each_check
def test_it_is_green_on_the_capture_alone_and_against_itself(healthy, name):
    for result in healthy[name]:
        assert result.word == "GREEN", f"{result.why}. If it sends something new, run tests.checks.capture."
        assert judged(result, result.seen, baseline=result.seen).correct


@each_check
def test_none_of_its_counterexamples_passes_and_each_is_red_unless_it_is_retried(healthy, name):
    for result in healthy[name]:
        outcomes = judged_counterexamples(result)
        assert outcomes
        assert [kind for kind, one in outcomes.items() if one.correct] == [], result.cell
        assert {kind for kind, one in outcomes.items() if not one.measured} <= ASKS_AGAIN, result.cell


@pytest.mark.parametrize("kind", RETRIED)
def test_one_that_is_retried_is_red_on_a_server_that_has_the_fault(check, server, kind):
    name, server.fault, said = RETRIED[kind]
    result = check(name)
    assert (result.code, any(said in (one["why"] or "") for one in cases(result).values())) == (1, True)


@each_check
@pytest.mark.parametrize(
    "fields",
    [{"broke": "hung"}, {"broke": "dropped"}, {"body": "<html>"}, {"body": '{"choices": [7]}'}],
    ids=["hung", "dropped", "not-json", "malformed"],
)
def test_a_broken_response_is_red(healthy, name, fields):
    for result in healthy[name]:
        outcome = judged(result, with_each_reply(result.seen, **fields))
        assert (outcome.measured, outcome.correct) == (True, False), (result.cell, outcome.why)


@each_check
def test_a_receipt_that_lacks_its_last_request_does_not_pass(healthy, name):
    for result in healthy[name]:
        asked = list(result.seen.exchanges)
        # A miss that was forgiven is asked again with logprobs, and only a comparison needs that reply.
        while name not in ("repeat", "fields", "state") and '"top_logprobs": 5' in (
            asked[-1].request_body or ""
        ):
            asked.pop()
        outcome = judged(result, result.seen.but(exchanges=asked[:-1]))
        assert (outcome.measured, outcome.correct) == (False, False), result.cell


def test_the_answer_comes_first_and_those_that_may_wedge_a_server_last(healthy):
    first, *_, before_last, last = healthy
    assert (first, before_last, last) == ("answer", "hang-up", "context-overflow")


def test_the_official_package_reads_each_captured_reply_as_we_do():
    replies = [one for one in captured() if (one.path, one.status) == (CHAT, 200)]
    # `hang-up` leaves its streams before their end.
    whole = [one for one in replies if not one.body.startswith("data:") or "[DONE]" in one.body]
    assert len(whole) > 100
    for exchange in whole:
        assert_read_alike(exchange)
