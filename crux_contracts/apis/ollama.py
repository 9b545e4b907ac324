"""ollama's own chat API."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count

from crux_contracts.apis.api import Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.content import Chunk, Content, Json, Usage, image_data, image_url
from crux_contracts.apis.events import Event, json_lines, whole_body
from crux_contracts.documents.json_values import as_count, as_text, dig, loaded, message_content

_SAMPLERS = ("seed", "frequency_penalty", "presence_penalty", "top_p", "top_k")
_BRIEF = {"stream": False, "options": {"num_predict": 1}}

_HELLO = {"role": "user", "content": "Hello."}
_CALL = {"function": {"name": "get_time", "arguments": {}}}
_RESULT = {"role": "tool", "tool_name": "get_time", "content": "Noon."}
_SAMPLED = {"options": {"temperature": 1, "num_predict": 2}}  # at temperature 0, no sampler runs
_AT_LOAD = (
    *("numa", "num_ctx", "num_batch", "num_gpu", "main_gpu", "low_vram", "f16_kv", "logits_all"),
    *("vocab_only", "use_mmap", "use_mlock", "embedding_only", "num_thread"),
)


def _tool(**zone: object) -> Json:
    parameters = {"type": "object", "properties": {"zone": zone}}
    return {"type": "function", "function": {"name": "get_time", "parameters": parameters}}


_REQUEST_FIELDS = {
    "model": Field(checks=("answer",)),
    "messages": Field(
        {
            "empty-content": [{"role": "user", "content": ""}],
            "two-user-turns": [_HELLO, _HELLO],
            "assistant-last": [_HELLO, {"role": "assistant", "content": "Good"}],
            "with-thinking": [_HELLO, {"role": "assistant", "content": "Hi.", "thinking": "Greet."}, _HELLO],
            "two-results": [_HELLO, {"role": "assistant", "tool_calls": [_CALL, _CALL]}, _RESULT, _RESULT],
        },
        {"unknown-role": [_HELLO | {"role": "narrator"}]},
        checks=("answer", "system-prompt", "history", "tool-result"),
    ),
    "messages.images": Field(checks=("images",)),
    "stream": Field(illegal={"text": "yes"}, checks=("answer", "stream")),
    "tools": Field(
        {
            "empty": [],
            "null": None,
            "no-parameters": [{"type": "function", "function": {"name": "get_time"}}],
            "several-types": [_tool(type=["string", "null"], enum=["UTC", None])],
        },
        {"text": "get_time"},
        checks=("tool-call",),
    ),
    "format": Field(
        {"json": "json", "empty": "", "null": None, "empty-schema": {}},
        {"unknown": "yaml", "unknown-type": {"type": "colour"}},
        checks=("json-schema",),
    ),
    "think": Field({"null": None, "level": "low"}, {"number": 7}, checks=("thinking",)),
    "logprobs": Field({"false": False}, checks=("logprobs",)),
    "top_logprobs": Field({"zero": 0, "most": 20}, {"too-many": 21}, {"logprobs": True}, ("logprobs",)),
    "keep_alive": Field(reason="It changes when the server unloads the model."),
    # Zero and less mean no limit, so no case sends them.
    "options.num_predict": Field({"one": 1}, checks=("max-tokens",)),
    "options.stop": Field(
        {"empty": [], "null": None, "several": ["END", "###", "。"]}, {"number": 7}, checks=("stop",)
    ),
    "options.seed": Field({"zero": 0, "negative": -1}, beside=_SAMPLED, checks=("seed",)),
    "options.temperature": Field({"high": 2}, {"negative": -1}, checks=("repeat", "seed")),
    "options.top_k": Field({"zero": 0, "past-vocabulary": 1_000_000}, beside=_SAMPLED, checks=("sampling",)),
    "options.top_p": Field({"zero": 0, "one": 1}, {"above-one": 1.5}, _SAMPLED, ("sampling",)),
    "options.presence_penalty": Field({"negative": -2}, checks=("sampling",)),
    "options.frequency_penalty": Field({"negative": -2}, checks=("sampling",)),
    "options.repeat_penalty": Field({"off": 1}, {"zero": 0}),
    "options.repeat_last_n": Field({"off": 0, "whole-context": -1}),
    "options.num_keep": Field({"zero": 0}),
    "options.typical_p": Field({"half": 0.5}, beside=_SAMPLED),
    "options.tfs_z": Field({"off": 1}, beside=_SAMPLED),
    "options.mirostat": Field({"second-version": 2}, beside=_SAMPLED),
    "options.mirostat_tau": Field({"low": 1}, beside=_SAMPLED),
    "options.mirostat_eta": Field({"high": 1}, beside=_SAMPLED),
    "options.penalize_newline": Field({"true": True}),
    **{
        f"options.{name}": Field(reason="It sets how the model is loaded, and may reload it.")
        for name in _AT_LOAD
    },
}
_REPLY_FIELDS = {
    **dict.fromkeys(
        ("model", "created_at", "done", "message.role", "message.content"), Field(checks=("answer", "stream"))
    ),
    "done_reason": Field(checks=("answer", "stream", "max-tokens", "stop")),
    "message.thinking": Field(checks=("thinking",)),
    **{f"message.tool_calls.function.{name}": Field(checks=("tool-call",)) for name in ("name", "arguments")},
    "message.tool_name": Field(reason="Only a tool's result has it, and a reply is never one."),
    "message.images": Field(reason="Images that a model makes are not tested."),
    **dict.fromkeys(("prompt_eval_count", "eval_count"), Field(checks=("usage",))),
    **{
        f"logprobs.{name}": Field(checks=("logprobs",))
        for name in ("token", "logprob", "top_logprobs.token", "top_logprobs.logprob")
    },
    **{
        f"{name}_duration": Field(reason="It is the server's own timing, which has no right value.")
        for name in ("total", "load", "prompt_eval", "eval")
    },
}


class Ollama(Api):
    title = "ollama's API"
    path = "/api/chat"
    other_paths = ("/api/generate",)
    defaults = {"stream": True}
    features = frozenset(
        {"messages", "reasoning", "stop", "logprobs", "tools", "response_format", "images", *_SAMPLERS}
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
    request_fields = _REQUEST_FIELDS
    reply_fields = _REPLY_FIELDS

    def encode(self, request: Json) -> Json:
        body = dict(request)
        body.pop("stream_options", None)  # the counts always come
        body["stream"] = bool(body.get("stream"))  # left out, it is true
        body["messages"] = _messages(body["messages"])
        options = {
            name: body.pop(name)
            for name in ("temperature", "repeat_penalty", "min_p", *_SAMPLERS)
            if name in body
        }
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
    parts = message["content"] if isinstance(message.get("content"), list) else []
    if images := [image_data(url)[1] for url in map(image_url, parts) if url]:
        message = message | {"content": [part for part in parts if not image_url(part)]}
    more = {
        "images": images,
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
