import copy
import json

import httpx
import ollama
import pytest
from ollama._types import ChatRequest

from crux_contracts.apis.content import Chunk, Usage
from crux_contracts.apis.registry import api_at, api_named
from tests.apis.maker_types import fits, table_faults, unlisted
from tests.apis.messages_and_ollama import (
    CITY,
    FULL_REQUEST,
    GONE,
    HELLO,
    TOOLS,
    captures,
    changed,
    damaged,
    decoded,
)

API, CAPTURED, LINES = api_named("ollama"), captures("ollama"), "application/x-ndjson"


def whole(name):
    return json.loads(CAPTURED[f"ollama/{name}/whole"]["body"])


def streamed(name):
    return [json.loads(line) for line in CAPTURED[f"ollama/{name}/streamed"]["body"].splitlines()]


def read(reply):
    is_stream = isinstance(reply, list)
    return decoded(
        API, "".join(f"{json.dumps(one)}\n" for one in (reply if is_stream else [reply])), is_stream
    )


def flaws(reply, content_type=LINES):
    return list(API.flaws(read(reply), content_type, is_stream=isinstance(reply, list)))


def read_by_the_client(name, method, **asked):
    is_stream, answer = name.endswith("streamed"), httpx.Response(200, text=CAPTURED[name]["body"])
    with ollama.Client("http://127.0.0.1", transport=httpx.MockTransport(lambda _: answer)) as client:
        got = getattr(client, method)("small", stream=is_stream, **asked)
        return list(got) if is_stream else [got]


WHOLE, CALL, TEXT = whole("call"), streamed("call"), streamed("cut")
CHATS = [name for name in CAPTURED if "generate" not in name]


@pytest.mark.parametrize("name", CHATS)
def test_ollamas_client_reads_a_real_reply_as_we_do(name):
    is_stream, theirs = name.endswith("streamed"), read_by_the_client(name, "chat", messages=[HELLO])
    ours, last = decoded(API, CAPTURED[name]["body"], is_stream), theirs[-1]
    calls = [call.function for one in theirs for call in one.message.tool_calls or []]
    assert (ours.failure, ours.ended) == (None, last.done)
    assert ours.first.text == "".join(one.message.content for one in theirs)
    assert ours.first.reasoning == "".join(one.message.thinking or "" for one in theirs)
    assert [(call.name, json.loads(call.arguments)) for call in ours.first.tool_calls] == [
        (call.name, call.arguments) for call in calls
    ]
    assert ours.first.finish == ("tool_calls" if calls else last.done_reason)
    assert ours.usage == Usage.summed(last.prompt_eval_count, last.eval_count)
    assert [(one.token, one.logprob, len(one.alternatives)) for one in ours.first.logprobs or []] == [
        (entry.token, entry.logprob, len(entry.top_logprobs))
        for one in theirs
        for entry in one.logprobs or []
    ]
    assert API.flaws(ours, CAPTURED[name]["content_type"], is_stream=is_stream) == []


@pytest.mark.parametrize("kind", ["whole", "streamed"])
def test_it_agrees_on_the_generate_route(kind):
    name = f"ollama/generate/{kind}"
    theirs = read_by_the_client(name, "generate", prompt="Hello.")
    ours, last = decoded(api_at("/api/generate"), CAPTURED[name]["body"], kind == "streamed"), theirs[-1]
    assert ours.first.text == "".join(one.response for one in theirs) != ""
    assert ours.first.reasoning == "".join(one.thinking or "" for one in theirs) != ""
    assert (ours.first.finish, ours.usage) == (
        last.done_reason,
        Usage.summed(last.prompt_eval_count, last.eval_count),
    )


def test_calls_on_separate_lines_stay_apart():
    calls = read([CALL[0], *CALL]).first.tool_calls
    assert [json.loads(call.arguments) for call in calls] == [{"city": "Paris"}] * 2


def test_a_reply_with_a_call_may_still_be_cut_off():
    assert read(WHOLE | {"done_reason": "length"}).first.finish == "length"


@pytest.mark.parametrize(
    "reply", [changed(WHOLE, ["done_reason"], GONE), changed(TEXT, [-1, "done_reason"], GONE)]
)
def test_a_reply_may_be_done_with_no_reason(reply):
    content = read(reply)
    assert (content.ended, content.first.finish, content.failure, flaws(reply)) == (True, None, None, [])


@pytest.mark.parametrize("reply", [TEXT[:-1], changed(TEXT, [-1, "done"], "true"), WHOLE | {"done": False}])
def test_only_done_ends_a_reply(reply):
    content = read(reply)
    assert (content.ended, content.first.finish, content.failure) == (False, None, None)
    assert flaws(reply) == ["it does not end with `done: true`"]


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        (changed(TEXT, [1, "model"], GONE), "it has no `model`"),
        (WHOLE | {"created_at": 7}, "it has no `created_at` time"),
        (changed(TEXT, [-1, "message"], GONE), "its message's `role` is not `assistant`"),
        ([*TEXT, TEXT[-1]], "`done` is not false before its last line"),
        (WHOLE | {"done_reason": "unload"}, "its `done_reason` is `unload`"),
        (
            changed(WHOLE, ["message", "tool_calls", 0, "function", "arguments"], "{}"),
            "a tool call's `arguments` are not an object",
        ),
    ],
)
def test_each_flaw_is_found_alone(reply, flaw):
    assert flaws(reply) == [flaw]


def test_only_a_stream_needs_the_content_type_of_lines():
    assert flaws(TEXT, "application/json") == ["its Content-Type is not `application/x-ndjson`"]
    assert flaws(WHOLE, "application/json") == []


@pytest.mark.parametrize(
    ("reply", "kind", "text"),
    [
        ({}, "empty", ""),
        ([], "empty", ""),
        ([TEXT[0], {"error": "runner died"}], "error", "The"),
        (changed(TEXT, [1, "message", "content"], ["Hi"]), "unparseable", "The"),
    ],
)
def test_a_failure_keeps_what_came_before_it(reply, kind, text):
    content = read(reply)
    assert (content.failure.kind, content.first.text, content.ended) == (kind, text, False)


@pytest.mark.parametrize("reply", [WHOLE, CALL, streamed("logprobs")[:1], whole("thought")])
def test_no_value_of_a_wrong_type_raises(reply):
    for one in damaged(reply):
        assert read(one).failure or all(flaw.encode() for flaw in flaws(one))


def test_arguments_of_any_depth_give_a_reply_or_a_failure():
    for depth in (*range(800, 1000), 100_000):
        body = json.dumps(WHOLE).replace('"Paris"', "[" * depth + "]" * depth)
        content = API.decode([Chunk(0, body.encode())], is_stream=False)
        assert content.failure or content.first.tool_calls


def test_a_full_request():
    request = copy.deepcopy(FULL_REQUEST)
    calls = [
        {"id": one, "function": {"name": "get_weather", "arguments": {"city": one}}}
        for one in ("Oslo", "Lima")
    ]
    assert API.encode(request) == {
        "messages": [
            *FULL_REQUEST["messages"][:2],
            {"role": "assistant", "content": "", "thinking": "Hm.", "tool_calls": calls},
            *(result | {"tool_name": "get_weather"} for result in FULL_REQUEST["messages"][3:]),
        ],
        "stream": True,
        "tools": TOOLS,
        "format": CITY,
        "options": {"num_predict": 9, "temperature": 0, "top_p": 0.5, "top_k": 3, "stop": ["END"]},
    }
    assert request == FULL_REQUEST


SAMPLERS = {"seed": 0, "presence_penalty": 1, "frequency_penalty": 0.5}


@pytest.mark.parametrize(
    ("more", "sent"),
    [
        ({}, {"stream": False}),
        (FULL_REQUEST, {"stream": True}),
        (SAMPLERS, {"options": SAMPLERS}),
        ({"max_tokens": 0}, {"options": {"num_predict": 1}}),
        ({"stop": ["a"], "options": {"num_keep": 2}}, {"options": {"stop": ["a"], "num_keep": 2}}),
        ({"response_format": {"type": "json_object"}}, {"format": "json"}),
        ({"messages": [HELLO | {"content": [{"type": "text", "text": "Hello."}]}]}, {"messages": [HELLO]}),
        *(
            (same, same)
            for same in ({"logprobs": True, "top_logprobs": 2}, API.thinking_off[0], API.thinking_on[0])
        ),
    ],
)
def test_each_request_is_of_ollamas_type(more, sent):
    body = API.encode({"messages": [HELLO]} | more)
    assert {key: body[key] for key in sent} == sent
    assert fits(body | {"model": "a"}, ChatRequest)
    # `ChatRequest` takes any object for these. The server reads the ids of calls, which the client drops.
    assert fits(body["options"], ollama.Options)
    assert all(ollama.Message.model_validate(one).role for one in body["messages"])


@pytest.mark.parametrize("name", API.malformed)
def test_a_malformed_request_is_not_of_ollamas_type(name):
    assert not fits(API.malformed[name].body["messages"], list[ollama.Message])


def test_every_field_has_a_case_or_a_reason():
    assert table_faults(API.request_fields, ChatRequest, nested=False) == []
    assert list(unlisted(ollama.Options, API.request_fields, nested=False, under="options.")) == []
    assert all(fits(one, list[ollama.Message]) for one in API.request_fields["messages"].legal.values())
    assert table_faults(API.reply_fields, ollama.ChatResponse, nested=True) == []
