"""OpenAI's chat API. Checks write their requests in its words, so encoding changes nothing."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from types import UnionType

from crux_contracts.apis.api import FEATURES, Api, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.content import Choice, Chunk, Content, Json, Logprob, Usage
from crux_contracts.apis.events import Event, Unreadable, server_sent_events, whole_body
from crux_contracts.documents.event_stream import DONE
from crux_contracts.documents.json_values import as_count, dig, message_content

_FINISHES = ("stop", "length", "tool_calls")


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
        else:
            yield from whole_flaws(content, "chat.completion", _FINISHES)
            if dig(choices, 0, "message", "role") != "assistant":
                yield "its message's `role` is not `assistant`"
        yield from _call_flaws(content)


def read_usage(event: Json) -> Usage | None:
    if not isinstance(usage := event.get("usage"), dict):
        return None
    counts = (usage.get(name) for name in ("prompt_tokens", "completion_tokens", "total_tokens"))
    return Usage(*map(as_count, (*counts, dig(usage, "completion_tokens_details", "reasoning_tokens"))))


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
            f"its `finish_reason` is `{finish}`": finish in finishes,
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
            "a tool call has no `id`": all(call.id for call in content.first.tool_calls),
            "a tool call's `type` is not `function`": all(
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
    details = usage and {"completion_tokens_details": {"reasoning_tokens": usage.pop("reasoning_tokens")}}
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
