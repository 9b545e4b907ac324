import json
import re

import pytest
from openai.types.responses import ResponseCreateParams

from crux_contracts.apis.content import Failure
from crux_contracts.apis.registry import api_named
from tests.apis.capture_openai import captured
from tests.apis.editing import GONE, changed, events_of, with_events
from tests.apis.maker_types import fits
from tests.support.official import assert_read_alike, decoded, flaws_of, strict_refusal

CAPTURED = captured()
REAL = {
    name.removeprefix("responses/"): one for name, one in CAPTURED.items() if name.startswith("responses/")
}
encode = api_named("responses").encode


def mended_double(exchange):
    """A real reply, with the required fields that llama.cpp leaves out."""
    events = events_of(exchange)
    for number, event in enumerate(events):
        if "type" in event:
            event["sequence_number"] = number
            event |= {"logprobs": []} if ".output_text." in event["type"] else {}
            event.get("part", {}).setdefault("annotations", [])
        if response := event.get("response") if "type" in event else event:
            required = {"created_at": 0, "model": "small", "output": [], "tools": [], "tool_choice": "auto"}
            response |= required | {"parallel_tool_calls": True} | response
            if usage := response.get("usage"):
                usage["output_tokens_details"] = {"reasoning_tokens": 0}
    return with_events(exchange, events)


MENDED = {name: mended_double(one) for name, one in REAL.items()}


@pytest.mark.parametrize("name", REAL)
def test_the_official_package_reads_a_real_reply_as_we_do_and_the_chat_api_gives_the_same(name):
    assert_read_alike(REAL[name])
    ours, chats = decoded(REAL[name]), decoded(CAPTURED[f"chat/{name}"])
    assert ours.usage._replace(cached_tokens=0) == chats.usage._replace(cached_tokens=0)
    one, other = (
        (choice.text, choice.reasoning, choice.finish, [call[:2] for call in choice.tool_calls])
        for choice in (ours.first, chats.first)
    )
    assert one == other


@pytest.mark.parametrize("name", REAL)
def test_a_reply_has_flaws_until_the_official_package_accepts_it(name):
    assert strict_refusal(REAL[name]) and flaws_of(REAL[name])
    assert (strict_refusal(MENDED[name]), flaws_of(MENDED[name])) == (None, [])


@pytest.mark.parametrize("name", ["thought/streamed", "call/streamed"])
def test_a_lost_event_that_stops_the_official_package_is_a_flaw(name):
    damaged = [changed(MENDED[name], str(at), GONE) for at in range(len(events_of(MENDED[name])))]
    refused = [one for one in damaged if strict_refusal(one)]
    assert len(refused) >= 2
    assert all(map(flaws_of, refused))


@pytest.mark.parametrize("way", ["whole", "streamed"])
def test_a_reply_that_is_cut_off_has_the_finish_length(way):
    double, at = MENDED[f"text/{way}"], "0" if way == "whole" else "-1/response"
    double = changed(double, f"{at}/status", "incomplete")
    double = double.but(body=double.body.replace("response.completed", "response.incomplete"))
    assert flaws_of(double) == ["it is incomplete, and gives no reason"]
    double = changed(double, f"{at}/incomplete_details", {"reason": "max_output_tokens"})
    assert (decoded(double).first.finish, flaws_of(double)) == ("length", [])
    assert_read_alike(double)


@pytest.mark.parametrize("way", ["whole", "streamed"])
def test_logprobs_are_read(way):
    entries = events_of(CAPTURED["chat/logprobs/whole"])[0]["choices"][0]["logprobs"]["content"]
    double = MENDED[f"text/{way}"]
    if way == "streamed":
        double = changed(double, "output_text.delta/logprobs", entries)
    double = changed(
        double, ("0" if way == "whole" else "-1/response") + "/output/0/content/0/logprobs", entries
    )
    assert decoded(double).first.logprobs == decoded(CAPTURED["chat/logprobs/whole"]).first.logprobs
    assert_read_alike(double)


@pytest.mark.parametrize(
    ("name", "path", "value", "said"),
    [
        ("text/whole", "0/object", "list", "`object` is not"),
        ("text/whole", "0/id", GONE, "it has no `id`"),
        ("text/whole", "0/created_at", GONE, "no `created_at`"),
        ("text/whole", "0/model", GONE, "no `model`"),
        ("text/whole", "0/output", None, "no `output`"),
        ("text/whole", "0/tools", GONE, "it lacks `tools`"),
        ("text/whole", "0/status", "queued", "is `queued`"),
        ("text/whole", "0/usage", None, "lacks a count"),
        ("text/whole", "0/usage/output_tokens_details", GONE, "`reasoning_tokens`"),
        ("text/whole", "0/output/0/id", GONE, "a message lacks"),
        ("text/whole", "0/output/0/role", "user", "`role`"),
        ("text/whole", "0/output/0/content/0/annotations", GONE, "a part of a message"),
        ("thought/whole", "0/output/0/type", GONE, "an item has no `type`"),
        ("thought/whole", "0/output/0/summary", GONE, "its reasoning lacks"),
        ("call/whole", "0/output/0/call_id", "", "no `call_id`"),
        ("call/whole", "0/output", [{"type": "reasoning", "id": "a", "summary": []}] * 2, "one `id`"),
        ("text/streamed", "created", GONE, "does not begin with"),
        ("text/streamed", "created/response/output", GONE, "begins with has no `output`"),
        ("text/streamed", "completed", GONE, "does not end with"),
        ("text/streamed", "in_progress/type", GONE, "an event has no `type`"),
        ("text/streamed", "in_progress/sequence_number", GONE, "no `sequence_number`"),
        ("text/streamed", "in_progress/sequence_number", 0, "do not rise"),
        ("text/streamed", "in_progress/response/id", "other", "one response `id`"),
        ("text/streamed", "completed/type", "response.incomplete", "disagree"),
        ("text/streamed", "completed/response/model", GONE, "no `model`"),
        ("text/streamed", "completed/response/output/0/id", "other", "is not in the final response"),
        ("text/streamed", "content_part.added", GONE, "before its part is added"),
        ("text/streamed", "output_text.delta/output_index", GONE, "no `output_index`"),
        ("text/streamed", "output_text.delta/output_index", 1, "before the item is added"),
        ("text/streamed", "output_text.delta/content_index", GONE, "no `content_index`"),
        ("text/streamed", "output_text.delta/item_id", "other", "do not share one id"),
        ("text/streamed", "output_text.done/text", "Other", "output_text.done` and the deltas"),
        ("text/streamed", "output_item.done/item/content/0/text", "Other", "done items and the deltas"),
        ("text/streamed", "completed/response/output/0/content/0/text", "Other", "in their text"),
        ("thought/streamed", "completed/response/output/0/content", [], "in their reasoning"),
        ("call/streamed", "completed/response/output/0/arguments", "{}", "in their tool calls"),
        ("call/streamed", "completed/response/output/0/call_id", "other", "in their tool calls"),
    ],
)
def test_each_flaw_fires_alone(name, path, value, said):
    [flaw] = flaws_of(changed(MENDED[name], path, value))
    assert said in flaw


def test_the_flaws_of_a_stream_as_a_whole():
    double = MENDED["text/streamed"]

    def flaws(old, new):
        return flaws_of(double.but(body=double.body.replace(old, new)))

    assert flaws("event: response.in_progress", "event: other") == ["an event's name is not its `type`"]
    assert flaws("event: response.in_progress\n", "") == []
    assert flaws('"output_index": 0', '"output_index": 1') == [
        "its items' `output_index` does not count from 0"
    ]
    assert "an item is added and never done" in flaws_of(changed(double, "output_item.done", GONE))
    assert flaws_of(double.but(content_type="text/plain")) == ["its Content-Type is not `text/event-stream`"]


@pytest.mark.parametrize("left_out", ["output_index", "item_id"])
def test_the_pieces_of_two_calls_are_joined_by_index_or_by_id(left_out):
    double = MENDED["call/streamed"]
    events = []
    for event in events_of(double):
        events.append(event)
        if "output_index" in event:
            other = json.dumps(event).replace('"fc_', '"fc_2').replace("Paris", "Rome")
            events.append(json.loads(other) | {"output_index": 1})
    events = [{key: value for key, value in event.items() if key != left_out} for event in events]
    calls = decoded(with_events(double, events)).first.tool_calls
    assert [(call.name, json.loads(call.arguments)["city"]) for call in calls] == [
        ("get_weather", "Paris"),
        ("get_weather", "Rome"),
    ]


def test_a_call_with_no_id_is_known_by_its_call_id():
    """As llama.cpp 9222 streams it."""
    double = MENDED["call/streamed"]
    body = re.sub(r'"id": "fc_\w+", |, "output_index": 0', "", double.body).replace('"fc_', '"call_')
    assert decoded(double.but(body=body)).first == decoded(double).first
    assert flaws_of(double.but(body=body)) == ["an item's event has no `output_index`"]


def test_arguments_may_come_only_in_the_item_that_is_done():
    double = MENDED["call/streamed"]
    short = with_events(double, [one for one in events_of(double) if not one["type"].endswith(".delta")])
    assert (decoded(short).first, flaws_of(short)) == (decoded(double).first, [])


def test_a_failure_keeps_its_message_and_the_text_before_it():
    error = {"code": "server_error", "message": "Out of memory"}
    failed = {"status": "failed", "error": error}
    assert decoded(with_events(MENDED["text/whole"], [failed])).failure == Failure("error", "Out of memory")
    for last in ({"type": "error", **error}, {"type": "response.failed", "response": failed}):
        content = decoded(changed(MENDED["text/streamed"], "completed", last))
        assert (content.failure, content.first.text) == (Failure("error", "Out of memory"), "It is é.")
        assert not content.ended
    assert decoded(with_events(MENDED["text/whole"], [{}])).failure.kind == "empty"


def test_a_request_is_encoded_as_the_official_types_say():
    function = {"name": "get_time", "arguments": "{}"}
    body = encode(
        {
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [{"type": "text", "text": "Time?"}]},
                {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": function}]},
                {"role": "tool", "tool_call_id": "c", "content": "Noon"},
                {"role": "assistant", "content": "Noon."},
            ],
            "max_tokens": 2,
            "stream": True,
            "stream_options": {"include_usage": True},
            "tools": [{"type": "function", "function": {"name": "get_time"}}],
            "tool_choice": {"type": "function", "function": {"name": "get_time"}},
            "response_format": {"type": "json_schema", "json_schema": {"name": "any", "schema": {}}},
            "logprobs": True,
            "top_logprobs": 3,
        }
    )
    assert body == {
        "input": [
            {"type": "message", "role": "system", "content": "Be brief."},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Time?"}]},
            {"type": "function_call", "call_id": "c", **function},
            {"type": "function_call_output", "call_id": "c", "output": "Noon"},
            {"type": "message", "role": "assistant", "content": "Noon."},
        ],
        "max_output_tokens": 16,
        "stream": True,
        "store": False,
        "tools": [{"type": "function", "name": "get_time", "parameters": None, "strict": False}],
        "tool_choice": {"type": "function", "name": "get_time"},
        "text": {"format": {"type": "json_schema", "name": "any", "schema": {}}},
        "include": ["message.output_text.logprobs"],
        "top_logprobs": 3,
    }
    assert fits(body | {"model": "any"}, ResponseCreateParams)
