"""Anthropic's Messages API."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from crux_contracts.apis.api import Api, Field, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.chat import Chat
from crux_contracts.apis.content import Chunk, Content, Json, Usage, image_data, image_url
from crux_contracts.apis.events import Event, Unreadable, server_sent_events, whole_body
from crux_contracts.documents.json_values import as_count, as_text, dig, loaded

_FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}
_BLOCK_OF_DELTA = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
    "input_json_delta": "tool_use",
}
_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
_MESSAGE_EVENTS = ("message_start", "message_delta", "message_stop")

_HELLO, _TEXT = {"role": "user", "content": "Hello."}, {"type": "text", "text": "Be brief."}
_CACHED = _TEXT | {"cache_control": {"type": "ephemeral"}}
_TOOL = {"name": "get_time", "input_schema": {"type": "object", "properties": {"zone": {"type": "string"}}}}
_CALL = {"type": "tool_use", "id": "toolu_1", "name": "get_time", "input": {}}
_RESULT = {"type": "tool_result", "tool_use_id": "toolu_1"}
_THOUGHT = {"type": "thinking", "thinking": "A greeting.", "signature": ""}
_BRIEF = {"stop_sequences": ["e", "o", "."]}  # soon ends a reply that `max_tokens` may not
_BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
_HOSTED = Field(reason="Only Anthropic's own service has it.")
_FRAMING, _COUNT = Field(checks=("answer", "stream")), Field(checks=("usage",))


def _after(said: list[Json], answered: str | list[Json] = "Go on.") -> list[Json]:
    return [_HELLO, {"role": "assistant", "content": said}, {"role": "user", "content": answered}]


_REQUEST_FIELDS = {
    "model": Field(checks=("answer",)),
    "messages": Field(
        {
            "text-blocks": [{"role": "user", "content": [_TEXT, _CACHED]}],
            "two-user-turns": [_HELLO, _HELLO],
            "assistant-last": [_HELLO, {"role": "assistant", "content": "Good"}],
            "system-turn": [_HELLO, {"role": "system", "content": "Be brief."}],
            "thinking-block": _after([_THOUGHT, _TEXT]),
            "redacted-thinking": _after([{"type": "redacted_thinking", "data": "AAAA"}, _TEXT]),
            "result-as-blocks": _after([_TEXT, _CALL], [_RESULT | {"content": [_TEXT, _TEXT]}, _TEXT]),
            "result-without-content": _after([_CALL], [_RESULT]),
            "result-as-error": _after([_CALL], [_RESULT | {"content": "No clock.", "is_error": True}]),
            "two-results": _after(
                [_CALL, _CALL | {"id": "toolu_2"}],
                [_RESULT | {"tool_use_id": one, "content": "Noon."} for one in ("toolu_1", "toolu_2")],
            ),
        },
        {"empty": [], "unknown-block": [{"role": "user", "content": [{"type": "smell"}]}]},
        checks=("answer", "history", "tool-result", "images"),
    ),
    "system": Field(
        {"empty": "", "no-blocks": [], "blocks": [_TEXT, _CACHED]}, {"number": 7}, checks=("system-prompt",)
    ),
    "max_tokens": Field({"zero": 0, "one": 1}, {"negative": -2}, _BRIEF, ("max-tokens",)),
    "stop_sequences": Field(
        {"empty": [], "several": ["END", "###", "。"]}, {"text": "END"}, checks=("stop",)
    ),
    "stream": Field({"false": False}, {"text": "yes"}, checks=("stream",)),
    "tools": Field(
        {
            "empty": [],
            "no-properties": [_TOOL | {"input_schema": {"type": "object"}}],
            "null-properties": [_TOOL | {"input_schema": {"type": "object", "properties": None}}],
            "several": [_TOOL, _TOOL | {"name": "get-date", "type": "custom", "strict": True}],
        },
        {"no-name": [{"input_schema": {"type": "object"}}]},
        checks=("tool-call",),
    ),
    "tool_choice": Field(
        {
            "named": {"type": "tool", "name": "get_time"},
            "one-call": {"type": "auto", "disable_parallel_tool_use": True},
        },
        {"unknown-tool": {"type": "tool", "name": "get_date"}},
        {"tools": [_TOOL]},
        ("tool-call",),
    ),
    "thinking": Field(
        {"disabled": {"type": "disabled"}, "omitted": {"type": "adaptive", "display": "omitted"}},
        checks=("thinking",),
    ),
    "thinking.budget_tokens": Field(
        {"least": 1024}, {"too-few": 1023}, {"max_tokens": 1025, **_BUDGET, **_BRIEF}
    ),
    "output_config.format": Field(
        {"null": None}, {"no-schema": {"type": "json_schema"}}, checks=("json-schema",)
    ),
    "output_config.effort": Field({"low": "low", "max": "max"}),
    "metadata.user_id": Field({"text": "someone", "null": None}),
    "cache_control": Field({"one-hour": {"type": "ephemeral", "ttl": "1h"}, "null": None}),
    "service_tier": Field({"standard-only": "standard_only"}),
    "speed": Field({"standard": "standard"}),
    **dict.fromkeys(("container", "diagnostics", "inference_geo"), _HOSTED),
    **dict.fromkeys(
        ("user_profile_id", "workspace_id"), Field(reason="It is a header that names an account.")
    ),
}
_REPLY_FIELDS = {
    **dict.fromkeys(
        ("id", "type", "role", "model", "stop_sequence", "content.type", "content.text"), _FRAMING
    ),
    "stop_reason": Field(checks=("answer", "stream", "max-tokens", "stop", "tool-call")),
    **dict.fromkeys(("content.id", "content.name", "content.input"), Field(checks=("tool-call",))),
    "content.thinking": Field(checks=("thinking",)),
    **dict.fromkeys(
        ("content.signature", "content.data"), Field(reason="Only Anthropic's own service can read it.")
    ),
    "content.citations": Field(reason="It cites documents, and no case sends one."),
    **dict.fromkeys(
        (f"content.{name}" for name in ("caller", "toolset_name", "content", "tool_use_id", "file_id")),
        Field(reason="It belongs to the tools that Anthropic runs or defines."),
    ),
    **{
        f"usage.{name}_tokens": _COUNT
        for name in ("input", "output", "cache_read_input", "cache_creation_input")
    },
    "usage.output_tokens_details": Field(
        reason="It is optional, and only the server can count the thinking."
    ),
    **dict.fromkeys(("container", "diagnostics", "stop_details"), _HOSTED),
    **{
        f"usage.{name}": _HOSTED
        for name in ("cache_creation", "inference_geo", "server_tool_use", "service_tier", "speed")
    },
}


class Messages(Api):
    title = "Anthropic's Messages API"
    path = "/v1/messages"
    features = frozenset(
        {"messages", "reasoning", "stop", "tools", "tool_choice", "response_format", "top_p", "top_k"}
    ) | {"images", "image_places"}
    headers = {"anthropic-version": "2023-06-01"}
    key_header = "x-api-key"
    thinking_off = ({"thinking": {"type": "disabled"}}, {"chat_template_kwargs": {"enable_thinking": False}})
    # A budget must be at least 1,024 and under `max_tokens`, so only `adaptive` is legal in every request.
    thinking_on = (
        {"thinking": {"type": "adaptive"}},
        _BUDGET,
        {"chat_template_kwargs": {"enable_thinking": True}},
    )
    malformed = Chat.malformed
    request_fields = _REQUEST_FIELDS
    reply_fields = _REPLY_FIELDS

    def encode(self, request: Json) -> Json:
        body = dict(request)
        body.pop("stream_options", None)  # usage always comes
        body |= _conversation(body["messages"])
        if "max_tokens" in body:
            body["max_tokens"] = max(body["max_tokens"], self.fewest_tokens)
        if stop := body.pop("stop", None):
            body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
        if tools := body.pop("tools", None):
            body["tools"] = [_tool(tool["function"]) for tool in tools]
        if choice := body.pop("tool_choice", None):
            body["tool_choice"] = _tool_choice(choice)
        if (wanted := body.pop("response_format", None)) and wanted["type"] != "text":
            schema = dig(wanted, "json_schema", "schema") or {"type": "object"}
            own = {"format": {"type": "json_schema", "schema": schema}}
            body["output_config"] = body.get("output_config", {}) | own
        return body

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        if is_stream:
            return Builder().read(server_sent_events(chunks), _Stream().absorb)
        return Builder().read(whole_body(chunks), _absorb_whole)

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        if is_stream:
            yield from _stream_flaws(content, content_type)
        else:
            [body] = content.events
            yield from _message_flaws(body)
            yield from _block_flaws(body.get("content") or [], is_stream=False)
            yield from _ending_flaws(body)
        ids = [call.id for call in content.first.tool_calls]
        yield from broken_rules(
            {
                "the call has no `id`": all(ids),
                "two tool calls share an `id`": not all(ids) or len(set(ids)) == len(ids),
            }
        )


def _conversation(messages: list[Json]) -> Json:
    """The system messages that open it become `system`. The results of one turn's calls share a message."""
    system = [one["content"] for one in takewhile(lambda one: one["role"] == "system", messages)]
    turns: list[Json] = []
    for role, group in groupby(messages[len(system) :], lambda one: one["role"]):
        run = list(group)
        turns += [{"role": "user", "content": [*map(_result, run)]}] if role == "tool" else map(_turn, run)
    if len(system) > 1:
        system = [[block for one in system for block in _text_blocks(one)]]
    return ({"system": system[0]} if system else {}) | {"messages": turns}


def _turn(message: Json) -> Json:
    thought = message.get("reasoning_content") or message.get("reasoning")
    thinking = [{"type": "thinking", "thinking": thought, "signature": ""}] if thought else []
    calls = [
        {
            "type": "tool_use",
            "id": call["id"],
            "name": call["function"]["name"],
            "input": loaded(call["function"]["arguments"] or "{}"),
        }
        for call in message.get("tool_calls") or []
    ]
    said = message.get("content") or ""
    said = list(map(_block, said)) if isinstance(said, list) else said
    content = [*thinking, *_text_blocks(said), *calls] if thinking or calls else said
    return {"role": message["role"], "content": content}


def _block(part: Json) -> Json:
    if (url := image_url(part)) is None:
        return part
    kind, data = image_data(url)
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _text_blocks(content: str | list[Json]) -> list[Json]:
    """The API refuses a block with no text."""
    return [{"type": "text", "text": content}] * bool(content) if isinstance(content, str) else content


def _result(message: Json) -> Json:
    return {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}


def _tool(function: Json) -> Json:
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key) is not None}
    return kept | {"input_schema": function.get("parameters") or {"type": "object"}}


def _tool_choice(choice: str | Json) -> Json:
    if isinstance(choice, str):
        return {"type": "any" if choice == "required" else choice}
    return {"type": "tool", "name": choice["function"]["name"]}


def _absorb_whole(reply: Builder, event: Event) -> None:
    body = event.data or {}
    reply.usage = _usage(body.get("usage"))
    if body.keys() & {"content", "stop_reason"}:
        reply.finish(_finish(body))
    for at, block in enumerate(objects(body.get("content"), "its blocks of `content`")):
        _absorb_words(reply, block)
        if block.get("type") == "tool_use":
            reply.call(at, block.get("id"), block.get("name"), _arguments(block))


@dataclass
class _Stream:
    counts: Json = field(default_factory=dict)
    # By index, each call for which no JSON has come. Its arguments are then the `input` that it began with.
    bare_calls: dict[int, Json] = field(default_factory=dict)

    def absorb(self, reply: Builder, event: Event) -> None:
        if (data := event.data) is None:
            return
        kind = data.get("type")
        if kind in _BLOCK_EVENTS:
            self._absorb_block(reply, data)
        elif kind == "message_start":
            self._count(reply, dig(data, "message", "usage"))
            reply.finish(None)
        elif kind == "message_delta":
            self._count(reply, data.get("usage"))
            reply.finish(_finish(data.get("delta")))
        elif kind == "message_stop":
            reply.ended = True

    def _absorb_block(self, reply: Builder, data: Json) -> None:
        if (index := as_count(data.get("index"))) is None:
            raise Unreadable("unparseable", "an event of a content block has no `index`")
        block, delta = data.get("content_block"), data.get("delta")
        if data["type"] == "content_block_stop":
            if index in self.bare_calls:
                reply.call(index, None, None, _arguments(self.bare_calls.pop(index)))
        elif isinstance(block, dict) and block.get("type") == "tool_use":
            self.bare_calls[index] = block
            reply.call(index, block.get("id"), block.get("name"), None)
        elif dig(delta, "type") == "input_json_delta":
            if piece := dig(delta, "partial_json"):
                self.bare_calls.pop(index, None)
                reply.call(index, None, None, piece)
        else:
            _absorb_words(reply, block or delta)

    def _count(self, reply: Builder, counts: object) -> None:
        """Each count is a running total, and one that an event leaves out keeps its value."""
        if isinstance(counts, dict):
            self.counts |= {name: count for name, count in counts.items() if count is not None}
            reply.usage = _usage(self.counts)


def _absorb_words(reply: Builder, part: object) -> None:
    """Of a block or of a delta."""
    if dig(part, "type") in ("text", "text_delta"):
        reply.text(dig(part, "text"))
    elif dig(part, "type") in ("thinking", "thinking_delta"):
        reply.reasoning(dig(part, "thinking"))


def _arguments(block: Json) -> str:
    return json.dumps(block["input"], ensure_ascii=False) if "input" in block else ""


def _finish(ending: object) -> str | None:
    reason = as_text(dig(ending, "stop_reason"))
    return reason and _FINISHES.get(reason, reason)


def _usage(counts: object) -> Usage | None:
    """`input_tokens` leaves out what a cache gave or took. The API has no total."""
    if not isinstance(counts, dict):
        return None
    fresh = as_count(counts.get("input_tokens"))
    cached = sum(as_count(counts.get(f"cache_{how}_input_tokens")) or 0 for how in ("read", "creation"))
    return Usage.summed(
        prompt_tokens=None if fresh is None else fresh + cached,
        completion_tokens=as_count(counts.get("output_tokens")),
        reasoning_tokens=as_count(dig(counts, "output_tokens_details", "thinking_tokens")),
    )._replace(cached_tokens=as_count(counts.get("cache_read_input_tokens")))


def _message_flaws(message: object) -> list[str]:
    """Of a whole reply, or of the message in `message_start`."""
    return broken_rules(
        {
            "its `type` is not `message`": dig(message, "type") == "message",
            "it has no `id`": isinstance(dig(message, "id"), str),
            "it has no `model`": isinstance(dig(message, "model"), str),
            "its `role` is not `assistant`": dig(message, "role") == "assistant",
            "its `content` is not a list": isinstance(dig(message, "content"), list),
            "its `usage` has no `input_tokens`": as_count(dig(message, "usage", "input_tokens")) is not None,
        }
    )


def _block_flaws(blocks: Sequence[object], *, is_stream: bool) -> list[str]:
    """A client adds each delta to the text that its block began with, but replaces a call's `input`."""
    return broken_rules(
        {
            "a content block has no `type`": all(isinstance(dig(one, "type"), str) for one in blocks),
            **{
                f"a `{kind}` block has no `{kind}`": all(
                    isinstance(dig(one, kind), str) for one in blocks if dig(one, "type") == kind
                )
                for kind in ("text", "thinking")
            },
            "a tool call's `input` is not an object": is_stream
            or all(isinstance(dig(one, "input"), dict) for one in blocks if dig(one, "type") == "tool_use"),
        }
    )


def _ending_flaws(ending: Json) -> list[str]:
    reason, sequence = as_text(ending.get("stop_reason")), ending.get("stop_sequence")
    return broken_rules(
        {
            f"its `stop_reason` is `{reason}`": reason in _FINISHES,
            "its `stop_reason` is `stop_sequence`, and it names none": reason != "stop_sequence"
            or isinstance(sequence, str),
            f"it names a `stop_sequence`, and its `stop_reason` is `{reason}`": not sequence
            or reason in ("stop_sequence", "tool_use"),
            "its `usage` has no `output_tokens`": as_count(dig(ending, "usage", "output_tokens")) is not None,
        }
    )


def _stream_flaws(content: Content, content_type: str) -> Iterable[str]:
    """A `ping` may come at any time, and so may an event of a type that is newer than this file."""
    known = (*_BLOCK_EVENTS, *_MESSAGE_EVENTS)
    events = [one for one in content.events if one.get("type") in known]
    named = zip(content.event_names, content.events, strict=True)
    kinds = [one["type"] for one in events]
    starts, deltas = ([one for one in events if one["type"] == kind] for kind in _MESSAGE_EVENTS[:2])
    late = kinds[kinds.index("message_delta") :] if deltas else []
    yield from broken_rules(
        {
            "its Content-Type is not `text/event-stream`": "text/event-stream" in content_type,
            "an event's name is not its `type`": all(
                name == one["type"] for name, one in named if one.get("type") in known
            ),
            "it does not begin with one `message_start`": events[:1] == starts and starts,
            "it has no `message_delta`": deltas,
            "a content block follows `message_delta`": not set(late) & set(_BLOCK_EVENTS),
            "it does not end with one `message_stop`": kinds[-1:] == ["message_stop"]
            and kinds.count("message_stop") == 1,
        }
    )
    if starts:
        yield from _message_flaws(starts[0].get("message"))
    yield from _order_flaws([one for one in events if one["type"] in _BLOCK_EVENTS])
    if deltas:
        ending = {key: dig(deltas[-1], "delta", key) for key in ("stop_reason", "stop_sequence")}
        yield from _ending_flaws(ending | {"usage": deltas[-1].get("usage")})


def _order_flaws(events: list[Json]) -> list[str]:
    """A client keeps the blocks in a list and finds each by its `index`, so two may be open at once."""
    begun = [one for one in events if one["type"] == "content_block_start"]
    kind_at = {one["index"]: dig(one, "content_block", "type") for one in begun}
    steps: dict[int, list[str]] = {}
    for one in events:
        steps.setdefault(one["index"], []).append(one["type"])
    start, delta, stop = _BLOCK_EVENTS
    wanted = [(one["index"], _BLOCK_OF_DELTA.get(as_text(dig(one, "delta", "type")) or "")) for one in events]
    return _block_flaws([one.get("content_block") for one in begun], is_stream=True) + broken_rules(
        {
            "its blocks are not numbered 0, 1, 2 and so on": all(
                one["index"] == at for at, one in enumerate(begun)
            ),
            "a block's events are not one start, its deltas and one stop": all(
                own == [start, *[delta] * (len(own) - 2), stop] for own in steps.values()
            ),
            "a delta's `type` does not fit its block": all(
                kind_at.get(index, kind) == kind for index, kind in wanted if kind
            ),
        }
    )
