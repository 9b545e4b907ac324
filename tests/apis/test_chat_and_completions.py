import json

import pytest
from openai.types import CompletionCreateParams

from crux_contracts.apis.registry import api_named
from tests.apis.capture_openai import captured
from tests.apis.editing import GONE, changed, events_of, with_events
from tests.apis.maker_types import fits
from tests.support.official import assert_read_alike, decoded, flaws_of, strict_refusal

REAL = {name: one for name, one in captured().items() if not name.startswith("responses/")}
CHATS_SHAPE = "its `logprobs` lack `tokens` and `token_logprobs`, as the chat API's do"
WAYS = ("whole", "streamed")
encode = api_named("completions").encode


@pytest.mark.parametrize("name", REAL)
def test_the_official_package_reads_a_real_reply_as_we_do(name):
    assert strict_refusal(REAL[name]) is None
    assert_read_alike(REAL[name])
    if "/choices/" not in name:
        assert flaws_of(REAL[name]) == [CHATS_SHAPE] * name.startswith("completions/logprobs/")


@pytest.mark.parametrize("way", WAYS)
def test_the_capture_has_each_kind_of_reply(way):
    def first(name):
        return decoded(REAL[f"{name}/{way}"]).first

    [call] = first("chat/call").tool_calls
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Paris"})
    assert (first("chat/thought").reasoning, first("chat/thought").text) == ("So", "Warm")
    for api in ("chat", "completions"):
        assert (first(f"{api}/text").text, first(f"{api}/text").finish) == ("It is é.", "stop")
        assert first(f"{api}/cut").finish == "length"
        assert [len(entry.alternatives) for entry in first(f"{api}/logprobs").logprobs] == [2, 2]
        assert set(decoded(REAL[f"{api}/choices/{way}"]).choices) == {0, 1}


def documented_logprobs_double(exchange):
    """A real reply with its logprobs in the reference's shape, the least likely alternative first."""
    events = events_of(exchange)
    for choice in (choice for event in events for choice in event["choices"] if choice.get("logprobs")):
        entries = choice["logprobs"]["content"]
        choice["logprobs"] = {
            "tokens": [one["token"] for one in entries],
            "token_logprobs": [one["logprob"] for one in entries],
            "top_logprobs": [
                {o["token"]: o["logprob"] for o in one["top_logprobs"][::-1]} for one in entries
            ],
        }
    return with_events(exchange, events)


@pytest.mark.parametrize("way", WAYS)
def test_both_shapes_of_logprobs_are_read_the_same(way):
    real = REAL[f"completions/logprobs/{way}"]
    double = documented_logprobs_double(real)
    assert decoded(double).first == decoded(real).first
    assert flaws_of(double) == []
    assert_read_alike(double)


def test_a_token_that_is_part_of_a_character_has_its_bytes():
    double = documented_logprobs_double(REAL["completions/logprobs/whole"])
    double = changed(double, "0/choices/0/logprobs/tokens", ["bytes: \\xc3", "bytes:\\xa9"])
    assert b"".join(entry.utf8 for entry in decoded(double).first.logprobs).decode() == " é"


def test_logprobs_whose_lists_differ_in_length_are_a_flaw():
    double = documented_logprobs_double(REAL["completions/logprobs/whole"])
    assert flaws_of(changed(double, "0/choices/0/logprobs/token_logprobs/1", GONE)) == [
        "the lists in its `logprobs` differ in length"
    ]


@pytest.mark.parametrize("api", ["chat", "completions"])
@pytest.mark.parametrize(
    ("way", "path", "value", "said"),
    [
        ("whole", "0/object", "list", "`object` is not"),
        ("whole", "0/id", GONE, "no `id`"),
        ("whole", "0/created", "now", "no `created`"),
        ("whole", "0/model", GONE, "no `model`"),
        ("whole", "0/choices/0/index", GONE, "no `index`"),
        ("whole", "0/choices/0/finish_reason", "eos", "but `eos`"),
        ("streamed", "1/object", "list", "an event's `object`"),
        ("streamed", "1/id", "other", "share one `id`"),
        ("streamed", "1/created", None, "lacks `choices`, `created`"),
        ("streamed", "1/choices/0/index", GONE, "lacks its `index`"),
    ],
)
def test_each_shared_flaw_fires_alone(api, way, path, value, said):
    [flaw] = flaws_of(changed(REAL[f"{api}/text/{way}"], path, value))
    assert said in flaw


@pytest.mark.parametrize("api", ["chat", "completions"])
def test_a_stream_must_end_once_and_in_the_right_way(api):
    real = REAL[f"{api}/text/streamed"]

    def flaws(old, new):
        return flaws_of(real.but(body=real.body.replace(old, new)))

    assert flaws("data: [DONE]", "") == ["it does not end with `data: [DONE]`"]
    assert flaws('"stop"', "null") == ["it has 0 finish reasons, and not one"]
    assert flaws('"stop"', '"eos"') == ["its `finish_reason` is `eos`"]
    assert flaws_of(changed(real, "1/choices/0/finish_reason", "stop")) == [
        "it has 2 finish reasons, and not one",
        "text follows the finish reason",
    ]
    assert flaws_of(real.but(content_type="text/plain")) == ["its Content-Type is not `text/event-stream`"]


@pytest.mark.parametrize(
    ("name", "path", "value", "said"),
    [
        ("chat/text/whole", "0/choices/0/message/role", "user", "message's `role`"),
        ("chat/text/streamed", "0/choices/0/delta/role", "user", "delta's `role`"),
        ("chat/text/streamed", "1/choices/0/delta", GONE, "lacks its `delta`"),
        ("chat/call/whole", "0/choices/0/message/tool_calls/0/id", GONE, "call has no `id`"),
        ("chat/call/streamed", "1/choices/0/delta/tool_calls/0/type", GONE, "call's `type`"),
        ("completions/text/whole", "0/choices/0/text", GONE, "no `text`"),
    ],
)
def test_each_flaw_of_one_api_fires_alone(name, path, value, said):
    [flaw] = flaws_of(changed(REAL[name], path, value))
    assert said in flaw


def test_a_request_with_a_prompt_is_sent_unchanged():
    request = {"prompt": "One,", "temperature": 0, "max_tokens": 6, "stream": True, "logprobs": 2}
    assert json.dumps(encode(request)) == json.dumps(request)


def test_messages_become_a_transcript():
    turns = [("user", "Hi."), ("assistant", "Hello."), ("user", [{"type": "text", "text": "Bye."}])]
    messages = [{"role": role, "content": content} for role, content in turns]
    body = encode({"messages": messages, "logprobs": True, "top_logprobs": 3})
    assert body == {
        "prompt": "User: Hello.\nAssistant: Hello. How can I help you?\n"
        "User: Hi.\nAssistant: Hello.\nUser: Bye.\nAssistant:",
        "logprobs": 3,
    }
    assert fits(body | {"model": "any"}, CompletionCreateParams)
    assert encode({"prompt": "", "logprobs": True}) == {"prompt": "", "logprobs": 0}
    assert encode({"prompt": "", "logprobs": False}) == {"prompt": ""}
