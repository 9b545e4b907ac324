import copy
import json

import anthropic
import httpx2
import pytest
from anthropic.types import Message, MessageCreateParams

from crux_contracts.apis.content import Chunk, Usage
from crux_contracts.apis.registry import api_named
from crux_contracts.documents.json_values import as_text, dig
from tests.apis.maker_types import fits, table_faults
from tests.apis.messages_and_ollama import (
    CITY,
    FULL_REQUEST,
    GONE,
    HELLO,
    captures,
    changed,
    damaged,
    decoded,
)

API, CAPTURED, SSE = api_named("messages"), captures("messages"), "text/event-stream"
# Anthropic's client no longer has these. The servers that we test read them.
SAMPLING = ("temperature", "top_p", "top_k")
FINISHES = {"end_turn": "stop", "max_tokens": "length", "tool_use": "tool_calls"}


def whole(name):
    return json.loads(CAPTURED[f"{name}/whole"]["body"])


def streamed(name):
    lines = CAPTURED[f"{name}/streamed"]["body"].splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data:")]


def written(reply):
    if isinstance(reply, dict):
        return json.dumps(reply)
    return "".join(f"event: {as_text(dig(one, 'type'))}\ndata: {json.dumps(one)}\n\n" for one in reply)


def read(reply):
    return decoded(API, written(reply), isinstance(reply, list))


def flaws(reply):
    return list(API.flaws(read(reply), SSE, is_stream=isinstance(reply, list)))


def assert_that_the_client_agrees(body, content_type, is_stream):
    answer = httpx2.Response(200, headers={"content-type": content_type}, text=body)
    with httpx2.Client(transport=httpx2.MockTransport(lambda _: answer)) as http:
        client = anthropic.Anthropic(api_key="none", base_url="http://127.0.0.1", http_client=http).messages
        asked = {"model": "small", "max_tokens": 9, "messages": [HELLO]}
        if is_stream:
            with client.stream(**asked) as stream:
                theirs = stream.get_final_message()
        else:
            theirs = client.create(**asked)
    ours, counts = decoded(API, body, is_stream), theirs.usage
    assert ours.failure is None
    assert ours.first.text == "".join(one.text for one in theirs.content if one.type == "text")
    assert ours.first.reasoning == "".join(one.thinking for one in theirs.content if one.type == "thinking")
    assert [(call.id, call.name, json.loads(call.arguments)) for call in ours.first.tool_calls] == [
        (one.id, one.name, one.input) for one in theirs.content if one.type == "tool_use"
    ]
    assert ours.first.finish == FINISHES[theirs.stop_reason]
    cached = (counts.cache_read_input_tokens or 0) + (counts.cache_creation_input_tokens or 0)
    assert ours.usage == Usage.summed(counts.input_tokens + cached, counts.output_tokens)._replace(
        cached_tokens=counts.cache_read_input_tokens
    )
    assert ours.ended == is_stream


WHOLE, STREAM = whole("llama.cpp/call"), streamed("ollama/call")
START, BEGIN, PIECE, END, DELTA, STOP = STREAM
TEXT = streamed("ollama/cut")
SECOND = [BEGIN | {"index": 1}, PIECE | {"index": 1}, END | {"index": 1}]


@pytest.mark.parametrize("name", CAPTURED)
def test_anthropics_client_reads_a_real_reply_as_we_do(name):
    assert_that_the_client_agrees(**CAPTURED[name], is_stream=name.endswith("streamed"))


@pytest.mark.parametrize(
    "events",
    [
        [START, BEGIN, END, DELTA, STOP],
        [START, BEGIN, changed(PIECE, ["delta", "partial_json"], ""), END, DELTA, STOP],
        [START, changed(BEGIN, ["content_block", "input"], {"city": "Oslo"}), END, DELTA, STOP],
        [
            START,
            BEGIN,
            changed(SECOND[0], ["content_block", "id"], "b"),
            SECOND[1],
            PIECE,
            END,
            SECOND[2],
            DELTA,
            STOP,
        ],
        [{"type": "ping"}, *STREAM, {"type": "ping"}],
        changed(TEXT, [1, "content_block", "text"], "Well. "),
        changed(
            STREAM,
            [-2, "usage"],
            {"input_tokens": None, "cache_creation_input_tokens": 5, "output_tokens": 2},
        ),
    ],
    ids=[
        "no-json",
        "empty-json",
        "input-at-start",
        "two-open-blocks",
        "pings",
        "text-at-start",
        "late-counts",
    ],
)
def test_it_agrees_on_other_legal_streams(events):
    assert_that_the_client_agrees(written(events), SSE, is_stream=True)
    assert flaws(events) == []


@pytest.mark.parametrize("name", CAPTURED)
def test_the_one_flaw_in_real_replies_is_the_stop_reason_of_llama_cpp(name):
    is_stream, seen = name.endswith("streamed"), CAPTURED[name]
    found = API.flaws(decoded(API, seen["body"], is_stream), seen["content_type"], is_stream=is_stream)
    known = ["it names a `stop_sequence`, and its `stop_reason` is `end_turn`"]
    assert list(found) == (known if name.startswith("llama.cpp/stopped") else [])


def test_the_prompt_has_as_many_tokens_when_a_cache_holds_it():
    events = streamed("llama.cpp/call")
    assert events[0]["message"]["usage"]["cache_read_input_tokens"] > 0
    assert read(events).usage == read(WHOLE).usage._replace(cached_tokens=202)


def test_tokens_of_thinking_are_read():
    assert (
        read(
            changed(WHOLE, ["usage", "output_tokens_details"], {"thinking_tokens": 4})
        ).usage.reasoning_tokens
        == 4
    )


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        (WHOLE | {"type": "completion"}, "its `type` is not `message`"),
        (WHOLE | {"id": None}, "it has no `id`"),
        (WHOLE | {"model": None}, "it has no `model`"),
        (WHOLE | {"role": "user"}, "its `role` is not `assistant`"),
        (WHOLE | {"content": None}, "its `content` is not a list"),
        (WHOLE | {"content": [{"text": "Hi"}]}, "a content block has no `type`"),
        (WHOLE | {"content": [{"type": "thinking"}]}, "a `thinking` block has no `thinking`"),
        (WHOLE | {"content": WHOLE["content"] * 2}, "two tool calls share an `id`"),
        (changed(WHOLE, ["content", 0, "id"], ""), "the call has no `id`"),
        (changed(WHOLE, ["content", 0, "input"], "{}"), "a tool call's `input` is not an object"),
        (changed(WHOLE, ["usage", "input_tokens"], GONE), "its `usage` has no `input_tokens`"),
        (changed(WHOLE, ["usage", "output_tokens"], "3"), "its `usage` has no `output_tokens`"),
        (WHOLE | {"stop_reason": "stop"}, "its `stop_reason` is `stop`"),
        (WHOLE | {"stop_reason": "stop_sequence"}, "its `stop_reason` is `stop_sequence`, and it names none"),
        (STREAM[1:], "it does not begin with one `message_start`"),
        ([START, *STREAM], "it does not begin with one `message_start`"),
        (STREAM[:-1], "it does not end with one `message_stop`"),
        ([*STREAM, STOP], "it does not end with one `message_stop`"),
        (changed(STREAM, [-2], GONE), "it has no `message_delta`"),
        ([START, BEGIN, PIECE, DELTA, END, STOP], "a content block follows `message_delta`"),
        ([START, *SECOND, DELTA, STOP], "its blocks are not numbered 0, 1, 2 and so on"),
        (changed(TEXT, [1], GONE), "a block's events are not one start, its deltas and one stop"),
        (changed(STREAM, [3], GONE), "a block's events are not one start, its deltas and one stop"),
        (changed(STREAM, [2], TEXT[2]), "a delta's `type` does not fit its block"),
        (changed(TEXT, [1, "content_block", "text"], GONE), "a `text` block has no `text`"),
        (changed(STREAM, [0, "message", "id"], GONE), "it has no `id`"),
        (changed(STREAM, [1, "content_block", "id"], GONE), "the call has no `id`"),
        (changed(STREAM, [-2, "usage"], GONE), "its `usage` has no `output_tokens`"),
        (changed(STREAM, [-2, "delta", "stop_reason"], "refusal"), "its `stop_reason` is `refusal`"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_each_flaw_is_found_alone(reply, flaw):
    assert flaws(reply) == [flaw]


def test_a_stream_needs_its_content_type_and_the_names_of_its_events():
    unnamed = decoded(API, written(STREAM).replace("event: message_delta\n", ""), is_stream=True)
    assert list(API.flaws(unnamed, "text/plain", is_stream=True)) == [
        "its Content-Type is not `text/event-stream`",
        "an event's name is not its `type`",
    ]


@pytest.mark.parametrize(
    ("reply", "kind", "text"),
    [
        ({}, "empty", ""),
        ([], "empty", ""),
        (WHOLE | {"content": "Hi"}, "unparseable", ""),
        ({"type": "error", "error": {"message": "busy"}}, "error", ""),
        ([*TEXT[:3], {"type": "error", "error": {"message": "busy"}}], "error", "The"),
        (changed(TEXT, [3, "index"], GONE), "unparseable", "The"),
    ],
)
def test_a_failure_keeps_what_came_before_it(reply, kind, text):
    content = read(reply)
    assert (content.failure.kind, content.first.text, content.ended) == (kind, text, False)


@pytest.mark.parametrize("reply", [WHOLE, whole("ollama/thought"), STREAM, TEXT[:3]])
def test_no_value_of_a_wrong_type_raises(reply):
    for one in damaged(reply):
        assert read(one).failure or all(flaw.encode() for flaw in flaws(one))


def test_arguments_of_any_depth_give_a_reply_or_a_failure():
    for depth in (*range(800, 1000), 100_000):
        body = written(WHOLE).replace('"Paris"', "[" * depth + "]" * depth)
        content = API.decode([Chunk(0, body.encode())], is_stream=False)
        assert content.failure or content.first.tool_calls


def test_a_full_request():
    request = copy.deepcopy(FULL_REQUEST)
    calls = [
        {"type": "tool_use", "id": one, "name": "get_weather", "input": {"city": one}}
        for one in ("Oslo", "Lima")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "Oslo", "content": "Snow."},
        {"type": "tool_result", "tool_use_id": "Lima", "content": "Fog."},
    ]
    assert API.encode(request) == {
        "system": "Be brief.",
        "messages": [
            HELLO,
            {
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm.", "signature": ""}, *calls],
            },
            {"role": "user", "content": results},
        ],
        "stop_sequences": ["END"],
        "tools": [{"name": "get_weather", "input_schema": CITY}],
        "output_config": {"format": {"type": "json_schema", "schema": CITY}},
        **{key: FULL_REQUEST[key] for key in ("max_tokens", "stream", *SAMPLING)},
    }
    assert request == FULL_REQUEST


SYSTEM, BLOCK = {"role": "system", "content": "Be brief."}, {"type": "text", "text": "Be brief."}


@pytest.mark.parametrize(
    ("more", "sent"),
    [
        ({"tool_choice": "required"}, {"tool_choice": {"type": "any"}}),
        ({"tool_choice": "none"}, {"tool_choice": {"type": "none"}}),
        ({"tool_choice": "auto"}, {"tool_choice": {"type": "auto"}}),
        ({"tool_choice": {"function": {"name": "f"}}}, {"tool_choice": {"type": "tool", "name": "f"}}),
        (
            {"tools": [{"function": {"name": "f"}}]},
            {"tools": [{"name": "f", "input_schema": {"type": "object"}}]},
        ),
        ({"stop": ["a", "b"]}, {"stop_sequences": ["a", "b"]}),
        ({"max_tokens": 0}, {"max_tokens": 1}),
        ({"messages": [SYSTEM, SYSTEM, HELLO]}, {"system": [BLOCK, BLOCK], "messages": [HELLO]}),
        ({"messages": [HELLO, SYSTEM]}, {"messages": [HELLO, SYSTEM]}),
        (
            {"response_format": {"type": "json_object"}, "output_config": {"effort": "low"}},
            {
                "output_config": {
                    "effort": "low",
                    "format": {"type": "json_schema", "schema": {"type": "object"}},
                }
            },
        ),
        *((switch, switch) for switch in (*API.thinking_off, *API.thinking_on) if "thinking" in switch),
    ],
)
def test_each_request_is_of_anthropics_type(more, sent):
    body = API.encode(FULL_REQUEST | more)
    assert {key: body[key] for key in sent} == sent
    assert fits({key: body[key] for key in body if key not in SAMPLING} | {"model": "a"}, MessageCreateParams)


@pytest.mark.parametrize("name", API.malformed)
def test_a_malformed_request_is_not_of_anthropics_type(name):
    body = API.malformed[name].body | {"model": "a"}
    assert not fits(body, MessageCreateParams)
    assert fits(body | {"messages": [HELLO]}, MessageCreateParams)


def test_every_field_has_a_case_or_a_reason():
    assert table_faults(API.request_fields, MessageCreateParams, nested=False) == []
    assert table_faults(API.reply_fields, Message, nested=True) == []
