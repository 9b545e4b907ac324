"""ollama's own chat API."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count

from crux_contracts.apis.api import Api, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.content import Chunk, Content, Json, Usage
from crux_contracts.apis.events import Event, json_lines, whole_body
from crux_contracts.documents.json_values import as_count, as_text, dig, loaded, message_content

_OPTIONS = ("temperature", "seed", "frequency_penalty", "presence_penalty", "top_p", "top_k")
_BRIEF = {"stream": False, "options": {"num_predict": 1}}


class Ollama(Api):
    title = "ollama's API"
    path = "/api/chat"
    other_paths = ("/api/generate",)
    features = frozenset(
        {"messages", "reasoning", "stop", "logprobs", "tools", "response_format", *_OPTIONS} - {"temperature"}
    )
    thinking_off = ({"think": False}, {"chat_template_kwargs": {"enable_thinking": False}})
    thinking_on = ({"think": True}, {"chat_template_kwargs": {"enable_thinking": True}})
    # A request with no `messages` is legal: it loads the model.
    malformed = {
        "messages-as-text": Malformed(
            "`messages` that is text, and not a list", _BRIEF | {"messages": "Hello."}
        ),
        "message-as-number": Malformed("a message that is a number", _BRIEF | {"messages": [7]}),
        "content-as-number": Malformed(
            "a message whose `content` is a number", _BRIEF | {"messages": [{"role": "user", "content": 7}]}
        ),
    }

    def encode(self, request: Json) -> Json:
        body = dict(request)
        body.pop("stream_options", None)  # the counts always come
        body["stream"] = bool(body.get("stream"))  # left out, it is true
        body["messages"] = _messages(body["messages"])
        options = {name: body.pop(name) for name in (*_OPTIONS, "repeat_penalty") if name in body}
        if "max_tokens" in body:
            options["num_predict"] = max(body.pop("max_tokens"), self.fewest_tokens)
        if stop := body.pop("stop", None):
            options["stop"] = [stop] if isinstance(stop, str) else stop
        if (wanted := body.pop("response_format", None)) and wanted["type"] != "text":
            body["format"] = dig(wanted, "json_schema", "schema") or "json"
        return body | {"options": options | body.get("options", {})}

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        events = json_lines(chunks) if is_stream else whole_body(chunks)
        return Builder().read(events, partial(_absorb, places=count()))

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        events, finish = content.events, content.first.finish
        done = [event.get("done") for event in events]
        calls = [call for event in events for call in dig(event, "message", "tool_calls") or []]
        return broken_rules(
            {
                "its Content-Type is not `application/x-ndjson`": not is_stream
                or "application/x-ndjson" in content_type,
                "it has no `model`": all(isinstance(event.get("model"), str) for event in events),
                "it has no `created_at` time": all(
                    isinstance(event.get("created_at"), str) for event in events
                ),
                "its message's `role` is not `assistant`": all(
                    dig(event, "message", "role") == "assistant" for event in events
                ),
                "it does not end with `done: true`": done and done[-1] is True,
                "`done` is not false before its last line": all(one is False for one in done[:-1]),
                f"its `done_reason` is `{finish}`": finish in (None, "stop", "length", "tool_calls"),
                "a tool call's `arguments` are not an object": all(
                    isinstance(dig(call, "function", "arguments"), dict) for call in calls
                ),
            }
        )


def _messages(messages: list[Json]) -> list[Json]:
    """A result names its tool, as well as its call."""
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    tools = {call["id"]: call["function"]["name"] for call in calls}
    return [_message(one, tools.get(one.get("tool_call_id"))) for one in messages]


def _message(message: Json, tool_name: str | None) -> Json:
    more = {
        "thinking": message.get("reasoning_content") or message.get("reasoning"),
        "tool_calls": [_call(call["id"], call["function"]) for call in message.get("tool_calls") or []],
        "tool_call_id": message.get("tool_call_id"),
        "tool_name": tool_name,
    }
    said = {"role": message["role"], "content": message_content(message) or ""}
    return said | {key: value for key, value in more.items() if value}


def _call(call_id: str, function: Json) -> Json:
    arguments = loaded(function["arguments"] or "{}")
    return {"id": call_id, "function": {"name": function["name"], "arguments": arguments}}


def _absorb(reply: Builder, event: Event, *, places: Iterator[int]) -> None:
    """Each call comes whole, and takes the next of the `places`."""
    data = event.data or {}
    if not data.keys() & {"message", "response", "done"}:
        return
    part = data["message"] if "message" in data else data | {"content": data.get("response")}
    reply.reasoning(dig(part, "thinking") or None)
    reply.text(dig(part, "content") or None)
    for call in objects(dig(part, "tool_calls"), "its `tool_calls`"):
        arguments = json.dumps(dig(call, "function", "arguments"), ensure_ascii=False)
        reply.call(next(places), call.get("id"), dig(call, "function", "name"), arguments)
    reply.logprobs(data.get("logprobs"))
    counts = as_count(data.get("prompt_eval_count")), as_count(data.get("eval_count"))
    if counts != (None, None):
        reply.usage = Usage.summed(*counts)
    if data.get("done") is True:
        reply.ended, reason = True, as_text(data.get("done_reason"))
        reply.finish("tool_calls" if reason == "stop" and reply.has_calls() else reason)
