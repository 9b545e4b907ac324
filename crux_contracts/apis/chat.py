"""OpenAI's chat API. Checks write their requests in its words, so encoding changes nothing."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from types import UnionType

from crux_contracts.apis.api import FEATURES, Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.content import Choice, Chunk, Content, Json, Logprob, Usage
from crux_contracts.apis.events import Event, Unreadable, server_sent_events, whole_body
from crux_contracts.documents.event_stream import DONE
from crux_contracts.documents.json_values import as_count, dig, message_content

_FINISHES = ("stop", "length", "tool_calls")

# Entries that the tables of OpenAI's three APIs share.
FRAMED = Field(checks=("answer", "stream"))
CALLED = Field(checks=("tool-call",))
COUNTED = Field(checks=("usage",))
SCORED = Field(checks=("logprobs",))
HOSTED = Field(reason="It belongs to OpenAI's hosted service, and not to an inference server")
MEDIA = Field(reason="Audio, and images that a model makes, are not tested")
CACHE = Field(reason="The prompt cache's settings, and its counts of what it stores, are not tested yet")
REFUSAL = Field(reason="No request makes every model refuse")
NULL: Json = {"null": None}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "parameters": SCHEMA}
SHARED_FIELDS = {
    "model": Field(checks=("answer",)),
    "stream": Field(NULL | {"false": False}, {"text": "yes"}, checks=("stream",)),
    "temperature": Field(NULL | {"tiny": 1e-6, "highest": 2}, {"negative": -1}, checks=("repeat", "seed")),
    "top_p": Field(NULL | {"zero": 0, "one": 1}, {"too-high": 2}, {"temperature": 1}, ("sampling",)),
    "user": Field({"text": "crux"}),
}
_PENALTY = Field({"negative": -1, "highest": 2}, {"too-high": 3}, checks=("sampling",))
COMPLETION_FIELDS = SHARED_FIELDS | {
    "frequency_penalty": _PENALTY._replace(legal=NULL | {"lowest": -2, **_PENALTY.legal}),
    "presence_penalty": _PENALTY,
    "logit_bias": Field(
        NULL | {"empty": {}, "one": {"42": 1}, "limits": {"42": -100, "43": 100}},
        {"unknown-token": {"99999999": 1}},
        checks=("sampling",),
    ),
    # A server may read null or zero as no limit, so a stop string ends the reply.
    "max_tokens": Field(NULL | {"one": 1}, {"zero": 0}, {"stop": [" ", "\n"]}, ("max-tokens",)),
    "n": Field(NULL | {"one": 1}, {"zero": 0}, checks=("choices",)),
    "seed": Field({"negative": -1, "highest": 2**63 - 1}, {"too-high": 2**64}, {"temperature": 1}, ("seed",)),
    "stop": Field(
        NULL | {"text": "zz", "empty-list": [], "four": ["zz", "yy", "xx", "é"]},
        {"empty-text": [""]},
        checks=("stop",),
    ),
    "stream_options": Field(
        NULL | {"empty": {}, "no-usage": {"include_usage": False}}, beside={"stream": True}, checks=("usage",)
    ),
}
COMPLETION_REPLY_FIELDS = {
    **dict.fromkeys(("id", "object", "created", "model"), FRAMED),
    "system_fingerprint": Field(reason="It is optional, and may hold any text"),
    "choices.index": Field(checks=("answer", "choices")),
    "choices.finish_reason": Field(checks=("answer", "stream", "stop", "max-tokens")),
    **dict.fromkeys(("usage.prompt_tokens", "usage.completion_tokens", "usage.total_tokens"), COUNTED),
    "usage.prompt_tokens_details.cached_tokens": Field(checks=("state",)),
    **{
        f"usage.prompt_tokens_details.{kind}_tokens": Field(reason="It is optional, and few servers send it")
        for kind in ("audio", "cache_write", "image", "text")
    },
    "usage.completion_tokens_details": Field(reason="It is optional, and few servers send it"),
}

_USER = {"role": "user", "content": "Hi."}
_PARTS = [{"type": "text", "text": "Hi."}, {"type": "text", "text": "Be brief."}]
_TOOL = {"type": "function", "function": FUNCTION}
_WITH_TOOL = {"tools": [_TOOL]}


def _after_call(arguments: str, result: object) -> list[Json]:
    call = {
        "id": "call12345",
        "type": "function",
        "function": {"name": "get_weather", "arguments": arguments},
    }
    called = {"role": "assistant", "content": None, "tool_calls": [call]}
    return [_USER, called, {"role": "tool", "tool_call_id": call["id"], "content": result}]


_REQUEST_FIELDS = COMPLETION_FIELDS | {
    "messages": Field(
        {
            "content-as-parts": [_USER | {"content": _PARTS}],
            "empty-content": [_USER | {"content": ""}],
            "named": [_USER | {"name": "ann"}],
            "system-as-parts": [{"role": "system", "content": _PARTS}, _USER],
            "developer": [{"role": "developer", "content": "Be brief."}, _USER],
            "two-users": [_USER, _USER],
            "assistant-last": [_USER, {"role": "assistant", "content": "Hello"}],
            "result-as-parts": _after_call("{}", _PARTS),
            # The reference warns that a model's arguments may not be JSON, and a client sends them back.
            "call-cut-short": _after_call('{"city', "Bad arguments."),
        },
        {"empty": [], "unknown-role": [_USER | {"role": "nobody"}]},
        checks=("answer", "system-prompt", "history", "tool-result", "images"),
    ),
    "max_completion_tokens": Field(NULL | {"one": 1}, checks=("max-tokens",)),
    "logprobs": Field(NULL | {"alone": True}, checks=("logprobs",)),
    "top_logprobs": Field({"zero": 0, "highest": 20}, {"negative": -1}, {"logprobs": True}, ("logprobs",)),
    "response_format": Field(
        {
            "text": {"type": "text"},
            "json-object": {"type": "json_object"},
            "empty-schema": {"type": "json_schema", "json_schema": {"name": "any", "schema": {}}},
        },
        {"bad-schema": {"type": "json_schema", "json_schema": {"name": "bad", "schema": {"type": 7}}}},
        checks=("json-schema",),
    ),
    "tools": Field(
        {
            "empty": [],
            "no-parameters": [_TOOL | {"function": {"name": "get_time"}}],
            "two": [_TOOL, _TOOL | {"function": FUNCTION | {"name": "get_time", "strict": False}}],
        },
        {"no-function": [{"type": "function"}]},
        checks=("tool-call",),
    ),
    "tool_choice": Field(
        {"required": "required", "named": {"type": "function", "function": {"name": "get_weather"}}},
        {"unknown-tool": {"type": "function", "function": {"name": "absent"}}},
        _WITH_TOOL,
        ("tool-call",),
    ),
    "parallel_tool_calls": Field({"false": False}, beside=_WITH_TOOL),
    "reasoning_effort": Field(NULL | {"low": "low"}, checks=("thinking",)),
    "verbosity": Field({"low": "low"}),
    "prediction": Field({"text": {"type": "content", "content": "Hello"}}),
    "modalities": Field({"text": ["text"]}),
    "store": Field({"false": False}),
    "prompt_cache_key": Field({"text": "crux"}),
    "audio": MEDIA,
    **dict.fromkeys(("functions", "function_call"), Field(reason="`tools` and `tool_choice` replace it")),
    **dict.fromkeys(("prompt_cache_options", "prompt_cache_retention"), CACHE),
    **dict.fromkeys(("metadata", "moderation", "safety_identifier", "service_tier"), HOSTED),
    "web_search_options": HOSTED,
}
_MESSAGE_FIELDS = {
    **dict.fromkeys(("role", "content"), FRAMED),
    **{f"tool_calls.{name}": CALLED for name in ("id", "type", "function.name", "function.arguments")},
    "function_call": Field(reason="`tool_calls` replaces it"),
    "refusal": REFUSAL,
    "audio": MEDIA,
}
_REPLY_FIELDS = COMPLETION_REPLY_FIELDS | {
    **{f"choices.{key}.{name}": one for key in ("message", "delta") for name, one in _MESSAGE_FIELDS.items()},
    "choices.message.annotations": HOSTED,
    "choices.message.tool_calls.custom": Field(reason="Only tools that are functions are tested"),
    "choices.delta.tool_calls.index": CALLED,
    **{
        f"choices.logprobs.content.{place}{name}": SCORED
        for place in ("", "top_logprobs.")
        for name in ("token", "logprob", "bytes")
    },
    "choices.logprobs.refusal": REFUSAL,
    **dict.fromkeys(("metadata", "moderation", "obfuscation", "service_tier"), HOSTED),
}


class Chat(Api):
    title = "OpenAI's chat API"
    path = "/v1/chat/completions"
    features = FEATURES - {"top_k", "echo"}
    thinking_off = ({"chat_template_kwargs": {"enable_thinking": False}}, {"reasoning_effort": "none"})
    thinking_on = ({"chat_template_kwargs": {"enable_thinking": True}}, {"reasoning_effort": "low"})
    malformed = {
        "no-messages": Malformed("a request with no `messages`", {"max_tokens": 1}),
        "messages-as-text": Malformed(
            "`messages` that is text, and not a list", {"max_tokens": 1, "messages": "Hello."}
        ),
        "message-as-number": Malformed("a message that is a number", {"max_tokens": 1, "messages": [7]}),
        "content-as-number": Malformed(
            "a message whose `content` is a number",
            {"max_tokens": 1, "messages": [{"role": "user", "content": 7}]},
        ),
    }
    request_fields = _REQUEST_FIELDS
    reply_fields = _REPLY_FIELDS

    def encode(self, request: Json) -> Json:
        return request

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        events = server_sent_events(chunks) if is_stream else whole_body(chunks)
        return Builder().read(events, partial(_absorb, is_stream=is_stream))

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        choices = sent_choices(content)
        if is_stream:
            yield from stream_flaws(content, content_type, "chat.completion.chunk", _FINISHES)
            if not all(has_types(choice, delta=dict) for choice in choices):
                yield "a choice lacks its `delta`"
            if any(dig(choice, "delta", "role") not in (None, "assistant") for choice in choices):
                yield "a delta's `role` is not `assistant`"
        else:
            yield from whole_flaws(content, "chat.completion", _FINISHES)
            if dig(choices, 0, "message", "role") != "assistant":
                yield "its message's `role` is not `assistant`"
        yield from _call_flaws(content)


def read_usage(event: Json) -> Usage | None:
    if not isinstance(usage := event.get("usage"), dict):
        return None
    counts = (usage.get(name) for name in ("prompt_tokens", "completion_tokens", "total_tokens"))
    reasoning = dig(usage, "completion_tokens_details", "reasoning_tokens")
    return Usage(*map(as_count, (*counts, reasoning, dig(usage, "prompt_tokens_details", "cached_tokens"))))


def _absorb(reply: Builder, event: Event, *, is_stream: bool) -> None:
    reply.ended = event.data is None
    if event.data is None:
        return
    reply.usage = read_usage(event.data) or reply.usage
    reply.is_replayed |= event.data.get("stream_mode") == "replayed"
    for choice in objects(event.data.get("choices"), "its `choices`"):
        index, part = as_count(choice.get("index")) or 0, choice.get("delta") or choice.get("message")
        reply.reasoning(dig(part, "reasoning_content") or dig(part, "reasoning") or None, index)
        reply.text(message_content(part) or None, index)
        for at, call in enumerate(objects(dig(part, "tool_calls"), "its `tool_calls`")):
            place = as_count(call.get("index")) if is_stream else at
            if place is None:
                raise Unreadable("unparseable", "a piece of a streamed tool call has no `index`")
            name, arguments = (dig(call, "function", key) for key in ("name", "arguments"))
            reply.call(place, call.get("id"), name, arguments, index)
        reply.logprobs(dig(choice, "logprobs", "content"), index)
        reply.finish(choice.get("finish_reason"), index)


def whole_flaws(content: Content, kind: str, finishes: Sequence[str]) -> list[str]:
    """The rules that the completions API has too. `kind` is the `object` of a reply."""
    [body], finish = content.events, content.first.finish
    return broken_rules(
        {
            f"`object` is not `{kind}`": body.get("object") == kind,
            "it has no `id`": isinstance(body.get("id"), str),
            "it has no `created` time": isinstance(body.get("created"), int),
            "it has no `model`": isinstance(body.get("model"), str),
            "its choice has no `index`": dig(body, "choices", 0, "index") == 0,
            f"`finish_reason` is neither `stop` nor `length`, but `{finish}`": finish in finishes,
        }
    )


def stream_flaws(content: Content, content_type: str, kind: str, finishes: Sequence[str]) -> list[str]:
    """The rules that the completions API has too. `kind` is the `object` of an event."""
    events, pieces, finish = content.events, sent_choices(content), content.first.finish
    ends = [at for at, piece in enumerate(pieces) if piece.get("finish_reason")]
    late = pieces[min(ends, default=len(pieces)) + 1 :]
    return broken_rules(
        {
            "its Content-Type is not `text/event-stream`": "text/event-stream" in content_type,
            "it does not end with `data: [DONE]`": content.ended,
            f"an event's `object` is not `{kind}`": all(event.get("object") == kind for event in events),
            "its events do not share one `id`": all(
                isinstance(event.get("id"), str) and event["id"] == events[0].get("id") for event in events
            ),
            "an event lacks `choices`, `created` or `model`": all(
                has_types(event, choices=list, created=int, model=str) for event in events
            ),
            "a choice lacks its `index`": all(piece.get("index") == 0 for piece in pieces),
            f"it has {len(ends)} finish reasons, and not one": len(ends) == 1,
            f"its `finish_reason` is `{finish}`": not ends or finish in finishes,
            "text follows the finish reason": not any(
                dig(piece, "delta", "content") or piece.get("text") for piece in late
            ),
        }
    )


def sent_choices(content: Content) -> list[Json]:
    return [choice for event in content.events for choice in event.get("choices") or []]


def has_types(value: object, /, **types: type | UnionType) -> bool:
    return all(isinstance(dig(value, name), kind) for name, kind in types.items())


def _call_flaws(content: Content) -> list[str]:
    """Only a call's first piece need have its type."""
    parts = (choice.get("delta") or choice.get("message") for choice in sent_choices(content))
    pieces = [piece for part in parts for piece in dig(part, "tool_calls") or []]
    return broken_rules(
        {
            "the call has no `id`": all(call.id for call in content.first.tool_calls),
            "the call's `type` is not `function`": all(
                piece.get("type") == "function" for piece in pieces if piece.get("id")
            ),
        }
    )


def written(content: Content, *, is_stream: bool) -> str:
    """A body that decodes to this content, for a reply that no server sent."""
    key = "delta" if is_stream else "message"
    choices = [
        {
            "index": index,
            key: _message(choice),
            "finish_reason": choice.finish,
            "logprobs": None if choice.logprobs is None else {"content": list(map(_entry, choice.logprobs))},
        }
        for index, choice in content.choices.items()
    ]
    head = {"id": "", "object": "chat.completion" + ".chunk" * is_stream, "created": 0, "model": ""}
    usage = content.usage and content.usage._asdict()
    details = usage and {
        "completion_tokens_details": {"reasoning_tokens": usage.pop("reasoning_tokens")},
        "prompt_tokens_details": {"cached_tokens": usage.pop("cached_tokens")},
    }
    body = json.dumps(head | {"choices": choices, "usage": usage and usage | (details or {})})
    return f"data: {body}\n\ndata: {DONE}\n\n" if is_stream else body


def _message(choice: Choice) -> Json:
    calls = [
        {
            "index": at,
            "id": one.id,
            "type": "function",
            "function": {"name": one.name, "arguments": one.arguments},
        }
        for at, one in enumerate(choice.tool_calls)
    ]
    return {"role": "assistant", "content": choice.text, "reasoning": choice.reasoning, "tool_calls": calls}


def _entry(one: Logprob) -> Json:
    others = [*map(_entry, one.alternatives)]
    return {"token": one.token, "logprob": one.logprob, "bytes": list(one.utf8), "top_logprobs": others}
