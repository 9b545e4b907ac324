"""OpenAI's Responses API. A request and a reply are lists of items, and a stream's events have types."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from crux_contracts.apis.api import LEFT_OUT, Api, Field, Malformed, broken_rules
from crux_contracts.apis.builder import Builder, objects
from crux_contracts.apis.chat import (
    CACHE,
    CALLED,
    COUNTED,
    FRAMED,
    FUNCTION,
    HOSTED,
    MEDIA,
    NULL,
    REFUSAL,
    SCORED,
    SHARED_FIELDS,
    has_types,
)
from crux_contracts.apis.content import Chunk, Content, Json, Usage, image_url
from crux_contracts.apis.events import Event, Unreadable, server_sent_events, whole_body
from crux_contracts.documents.json_values import as_count, as_text, dig, error_message, message_content

_ENDS = ("response.completed", "response.incomplete")
_ITEM_ADDED, _ITEM_DONE = "response.output_item.added", "response.output_item.done"
_PART_ADDED, _TEXT_DELTA = "response.content_part.added", "response.output_text.delta"
_TEXT_DONE = "response.output_text.done"
_ARGUMENTS_DELTA = "response.function_call_arguments.delta"
_REASONING_DELTAS = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")
_IN_A_PART = ("response.content_part.", "response.output_text.", "response.reasoning_text.")
_IN_AN_ITEM = (*_IN_A_PART, "response.function_call_arguments.", "response.reasoning_summary_")
_LOGPROBS = "message.output_text.logprobs"

_USER = {"role": "user", "content": "Hi."}
_PARTS = [{"type": "input_text", "text": "Hi."}, {"type": "input_text", "text": "Be brief."}]
_SAID = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
_CALL = {"type": "function_call", "call_id": "call12345", "name": "get_weather", "arguments": "{}"}
_RESULT = {"type": "function_call_output", "call_id": "call12345", "output": "Sunny."}
_TOOL = {"type": "function", "strict": False, **FUNCTION}
_WITH_TOOL = {"tools": [_TOOL]}
_STORED = Field(reason="It needs the server to store responses, which no check asks for")
_ECHOED = Field(reason="It only repeats the request")
_THOUGHT = Field(checks=("thinking",))
_REQUEST_FIELDS = SHARED_FIELDS | {
    "stream": SHARED_FIELDS["stream"]._replace(legal=NULL | {"left-out": LEFT_OUT}),
    "input": Field(
        {
            "text": "Hi.",
            "empty-text": "",
            "content-as-parts": [_USER | {"type": "message", "content": _PARTS}],
            "developer": [{"role": "developer", "content": "Be brief."}, _USER],
            "turns-with-no-type": [_USER, {"role": "assistant", "content": "Hello."}, _USER],
            "earlier-output": [
                _USER,
                _SAID | {"content": [{"type": "output_text", "text": "Hello.", "annotations": []}]},
                _USER,
            ],
            "result-as-parts": [_USER, _CALL, _RESULT | {"output": _PARTS}],
            "call-cut-short": [_USER, _CALL | {"arguments": '{"city'}, _RESULT],
        },
        {"empty-list": [], "unknown-type": [{"type": "nothing"}], "result-of-no-call": [_USER, _RESULT]},
        checks=("answer", "system-prompt", "history", "tool-result", "images"),
    ),
    "instructions": Field(NULL | {"empty": "", "text": "Be brief."}),
    "max_output_tokens": Field({"lowest": 16}, {"too-low": 15}, checks=("max-tokens",)),
    "include": Field(
        NULL | {"empty": [], "encrypted-reasoning": ["reasoning.encrypted_content"]}, checks=("logprobs",)
    ),
    "top_logprobs": Field(
        {"zero": 0, "highest": 20}, {"negative": -1}, {"include": [_LOGPROBS]}, ("logprobs",)
    ),
    "text.format": Field(
        {"text": {"type": "text"}, "json-object": {"type": "json_object"}},
        {"bad-schema": {"type": "json_schema", "name": "bad", "schema": {"type": 7}}},
        checks=("json-schema",),
    ),
    "text.verbosity": Field({"low": "low"}),
    "tools": Field(
        {
            "empty": [],
            "no-parameters": [_TOOL | {"parameters": None}],
            "two": [_TOOL, _TOOL | {"name": "get_time"}],
        },
        {"no-name": [{"type": "function"}]},
        checks=("tool-call",),
    ),
    "tool_choice": Field(
        {"required": "required", "named": {"type": "function", "name": "get_weather"}},
        {"unknown-tool": {"type": "function", "name": "absent"}},
        _WITH_TOOL,
        ("tool-call",),
    ),
    "parallel_tool_calls": Field(NULL | {"false": False}, beside=_WITH_TOOL),
    "reasoning": Field(
        NULL | {"empty": {}, "summary": {"effort": "low", "summary": "auto"}}, checks=("thinking",)
    ),
    "stream_options": Field({"no-obfuscation": {"include_obfuscation": False}}, beside={"stream": True}),
    "truncation": Field({"auto": "auto"}),
    "metadata": Field({"one": {"from": "crux"}}),
    "prompt_cache_key": Field({"text": "crux"}),
    "previous_response_id": Field(NULL, {"unknown": "resp_absent"}),
    "background": Field({"false": False}),
    "image": MEDIA,
    **dict.fromkeys(("store", "conversation", "background_options"), _STORED),
    **dict.fromkeys(("prompt_cache_options", "prompt_cache_retention"), CACHE),
    **dict.fromkeys(("access_programs", "context_management", "max_tool_calls", "moderation"), HOSTED),
    **dict.fromkeys(("prompt", "safety_identifier", "service_tier", "storage_routing"), HOSTED),
}
_OF_OTHER_ITEMS = (
    "acknowledged_safety_checks action actions approval_request_id approve async background caller code "
    "compression container_id created_by current_time deadline end_seconds environment error execution "
    "file_id fingerprint frames input max_output_length modalities namespace operation output output_format "
    "outputs pending_safety_checks quality queries reason reasoning result results revised_prompt "
    "server_label size start_seconds svg_usage text tools video_id"
)
_REPLY_FIELDS = {
    **dict.fromkeys(("id", "object", "created_at", "model"), FRAMED),
    **dict.fromkeys(
        ("status", "incomplete_details.reason"), Field(checks=("answer", "stream", "max-tokens"))
    ),
    **{f"output.{name}": FRAMED for name in ("id", "type", "role", "status", "content.type", "content.text")},
    **{f"output.{name}": CALLED for name in ("call_id", "name", "arguments")},
    **{
        f"output.content.logprobs.{place}{name}": SCORED
        for place in ("", "top_logprobs.")
        for name in ("token", "logprob", "bytes")
    },
    "output.summary.text": _THOUGHT,
    "output.summary.type": Field(reason="It has one value, and the text is read without it"),
    "output.content.refusal": REFUSAL,
    **{f"output.{name}": HOSTED for name in ("content.annotations", "encrypted_content", "phase")},
    **{
        f"output.{name}": Field(reason="Only messages, reasoning and plain calls of functions are tested")
        for name in _OF_OTHER_ITEMS.split()
    },
    **dict.fromkeys(("usage.input_tokens", "usage.output_tokens", "usage.total_tokens"), COUNTED),
    "usage.output_tokens_details.reasoning_tokens": FRAMED,
    "usage.input_tokens_details.cached_tokens": FRAMED,
    "usage.input_tokens_details.cache_write_tokens": CACHE,
    "usage.input_tokens_details.cache_write_tokens_details": CACHE,
    **dict.fromkeys(
        ("tools", "tool_choice", "parallel_tool_calls"),
        FRAMED._replace(reason="It must be there, and what it holds only repeats the request"),
    ),
    **dict.fromkeys(("instructions", "max_output_tokens", "metadata", "reasoning", "temperature"), _ECHOED),
    **dict.fromkeys(("text", "top_logprobs", "top_p", "truncation", "user", "prompt_cache_key"), _ECHOED),
    **dict.fromkeys(("background", "conversation", "previous_response_id"), _STORED),
    **dict.fromkeys(("prompt_cache_diagnostics", "prompt_cache_options", "prompt_cache_retention"), CACHE),
    **dict.fromkeys(("access_programs", "input_transformations", "max_tool_calls", "moderation"), HOSTED),
    **dict.fromkeys(("prompt", "safety_identifier", "service_tier", "tool_usage"), HOSTED),
    "error": FRAMED._replace(reason="Any error fails the reply, whatever it holds"),
    "completed_at": Field(reason="It is optional, and the server's clock is not ours"),
    "image": MEDIA,
}


class Responses(Api):
    title = "OpenAI's Responses API"
    path = "/v1/responses"
    features = frozenset(
        {"messages", "reasoning", "logprobs", "tools", "tool_choice", "response_format", "top_p"}
    ) | {"images", "image_places"}
    fewest_tokens = 16
    thinking_off = ({"chat_template_kwargs": {"enable_thinking": False}}, {"reasoning": {"effort": "none"}})
    thinking_on = ({"chat_template_kwargs": {"enable_thinking": True}}, {"reasoning": {"effort": "low"}})
    malformed = {
        "input-as-number": Malformed("`input` that is a number", {"max_output_tokens": 16, "input": 7}),
        "item-as-number": Malformed("an item that is a number", {"max_output_tokens": 16, "input": [7]}),
        "content-as-number": Malformed(
            "a message whose `content` is a number",
            {"max_output_tokens": 16, "input": [{"role": "user", "content": 7}]},
        ),
    }
    request_fields = _REQUEST_FIELDS
    reply_fields = _REPLY_FIELDS

    def encode(self, request: Json) -> Json:
        # Some servers stream unless they are told not to, which only one case should fail on.
        body: Json = {"store": False, "stream": False} | request
        body.pop("stream_options", None)  # The last event always has the usage.
        if "messages" in body:
            body["input"] = [item for message in body.pop("messages") for item in _items(message)]
        if "max_tokens" in body:
            limit = body.pop("max_tokens")
            body["max_output_tokens"] = max(limit, self.fewest_tokens) if as_count(limit) else limit
        if body.get("tools"):
            # A tool is strict by default here, and not in the chat API.
            body["tools"] = [{"strict": False, "parameters": None} | _flat(tool) for tool in body["tools"]]
        if isinstance(body.get("tool_choice"), dict):
            body["tool_choice"] = _flat(body["tool_choice"])
        if form := body.pop("response_format", None):
            body["text"] = {"format": _flat(form)}
        if body.pop("logprobs", None):
            body["include"] = [_LOGPROBS]
        return body

    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        if is_stream:
            return Builder().read(server_sent_events(chunks), partial(_absorb_event, calls=[]))
        return Builder().read(whole_body(chunks), _absorb_response)

    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        if not is_stream:
            return _response_flaws(content.events[0])
        flaws = _stream_flaws(content, content_type) + _item_event_flaws(content.events)
        if final := next((one for one in reversed(content.events) if one.get("type") in _ENDS), None):
            flaws += _response_flaws(final.get("response")) + _final_flaws(content, final)
        return flaws


def _flat(typed: Json) -> Json:
    """The chat API nests the details under the name of the type, and this one does not."""
    return {"type": typed["type"], **typed[typed["type"]]} if typed["type"] in typed else typed


def _items(message: Json) -> Iterator[Json]:
    role, content, calls = message["role"], message.get("content"), message.get("tool_calls") or []
    if thought := message.get("reasoning_content"):
        parts = [{"type": "reasoning_text", "text": thought}]
        yield {"type": "reasoning", "id": "rs_1", "summary": [], "content": parts}
    if role == "tool":
        output = message_content(message)
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}
    elif role != "assistant" and isinstance(content, list):
        yield {"type": "message", "role": role, "content": list(map(_input, content))}
    elif content or not calls:
        yield {"type": "message", "role": role, "content": message_content(message) or ""}
    for call in calls:
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _input(part: Json) -> Json:
    if url := image_url(part):
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    return part | {"type": "input_text"} if part["type"] == "text" else part


def _absorb_response(reply: Builder, event: Event) -> None:
    response = event.data or {}
    for at, item in enumerate(objects(response.get("output"), "the items of its `output`")):
        if item.get("type") == "function_call":
            reply.call(at, item.get("call_id"), item.get("name"), item.get("arguments"))
        elif item.get("type") == "reasoning":
            for key in ("content", "summary"):
                for part in objects(item.get(key), "the parts of its reasoning"):
                    reply.reasoning(part.get("text"))
        elif item.get("type") == "message":
            for part in objects(item.get("content"), "the parts of its message"):
                if part.get("type") == "output_text":
                    reply.text(part.get("text"))
                    reply.logprobs(part.get("logprobs") or None)
    _absorb_end(reply, response)


def _absorb_end(reply: Builder, response: object) -> None:
    status = dig(response, "status")
    if status == "failed" or dig(response, "error"):
        raise Unreadable("error", error_message(response))
    if isinstance(usage := dig(response, "usage"), dict):
        counts = (usage.get(name) for name in ("input_tokens", "output_tokens", "total_tokens"))
        reasoning = dig(usage, "output_tokens_details", "reasoning_tokens")
        reply.usage = Usage(
            *map(as_count, (*counts, reasoning, dig(usage, "input_tokens_details", "cached_tokens")))
        )
    if status == "completed":
        reply.finish("tool_calls" if reply.has_calls() else "stop")
    elif status == "incomplete":
        reason = dig(response, "incomplete_details", "reason")
        reply.finish("length" if reason == "max_output_tokens" else as_text(reason) or status)
    elif status:
        reply.finish(status)


def _absorb_event(reply: Builder, event: Event, *, calls: list[Json]) -> None:
    """`calls` has the event that began each call, and whether any of its arguments have come."""
    data = event.data or {}
    kind, item = data.get("type"), data.get("item")
    if kind in ("error", "response.failed"):
        raise Unreadable("error", error_message(data.get("response") or data))
    if kind in _ENDS:
        reply.ended = True
        _absorb_end(reply, data.get("response"))
    elif kind == _TEXT_DELTA:
        reply.text(data.get("delta"))
        reply.logprobs(data.get("logprobs") or None)
    elif kind in _REASONING_DELTAS:
        reply.reasoning(data.get("delta"))
    elif kind == _ARGUMENTS_DELTA or dig(item, "type") == "function_call":
        place = None if kind == _ITEM_ADDED else _place(data, [call["began"] for call in calls])
        is_new = place is None
        if place is None:
            place = len(calls)
            calls.append({"began": data, "has_arguments": False})
        # Short arguments may come with no delta, in the finished item alone.
        whole = None if calls[place]["has_arguments"] else dig(item, "arguments")
        arguments = data.get("delta") if kind == _ARGUMENTS_DELTA else whole
        calls[place]["has_arguments"] |= bool(arguments)
        if is_new or arguments:
            reply.call(place, dig(item, "call_id"), dig(item, "name") if is_new else None, arguments)


def _item_id(event: Json) -> object:
    return event.get("item_id") or _id_of(event.get("item"))


def _id_of(item: object) -> object:
    """A call need have no `id`. Its deltas then name its `call_id`."""
    return dig(item, "id") or dig(item, "call_id")


def _place(event: Json, earlier: Sequence[Json]) -> int | None:
    """Of the last earlier event about the same item. Some servers name an item by its id alone."""
    index = event.get("output_index")
    for at, other in reversed(list(enumerate(earlier))):
        if _item_id(other) == _item_id(event) if index is None else other.get("output_index") == index:
            return at
    return None


def _listed(value: object, key: str) -> list[object]:
    return found if isinstance(found := dig(value, key), list) else []


def _response_flaws(response: object) -> list[str]:
    status, usage, items = dig(response, "status"), dig(response, "usage"), _listed(response, "output")
    messages, thoughts, calls = (
        [item for item in items if dig(item, "type") == kind]
        for kind in ("message", "reasoning", "function_call")
    )
    parts = [part for message in messages for part in _listed(message, "content")]
    ids = [dig(item, "id") for item in items if dig(item, "id")]
    return broken_rules(
        {
            "`object` is not `response`": dig(response, "object") == "response",
            "it has no `id`": has_types(response, id=str),
            "it has no `created_at` time": has_types(response, created_at=int | float),
            "it has no `model`": has_types(response, model=str),
            "it has no `output`": has_types(response, output=list),
            "it lacks `tools`, `tool_choice` or `parallel_tool_calls`": has_types(
                response, tools=list, tool_choice=str | dict, parallel_tool_calls=bool
            ),
            f"its `status` is `{as_text(status)}`": status in ("completed", "incomplete"),
            "it is incomplete, and gives no reason": status != "incomplete"
            or dig(response, "incomplete_details", "reason"),
            "its `usage` lacks a count": has_types(
                usage, input_tokens=int, output_tokens=int, total_tokens=int
            ),
            "its `usage` lacks `cached_tokens` or `reasoning_tokens`": not usage
            or (
                has_types(dig(usage, "input_tokens_details"), cached_tokens=int)
                and has_types(dig(usage, "output_tokens_details"), reasoning_tokens=int)
            ),
            "an item has no `type`": all(has_types(item, type=str) for item in items),
            "two items have one `id`": all(ids.count(one) == 1 for one in ids),
            "a message lacks its `id`, `status` or `content`": all(
                has_types(message, id=str, status=str, content=list) for message in messages
            ),
            "a message's `role` is not `assistant`": all(dig(one, "role") == "assistant" for one in messages),
            "a part of a message is no `output_text` with `text` and `annotations`": all(
                dig(part, "type") == "refusal"
                or (dig(part, "type") == "output_text" and has_types(part, text=str, annotations=list))
                for part in parts
            ),
            "its reasoning lacks an `id` or a `summary`": all(
                has_types(thought, id=str, summary=list) for thought in thoughts
            ),
            "a tool call has no `call_id`": all(as_text(dig(call, "call_id")) for call in calls),
        }
    )


def _stream_flaws(content: Content, content_type: str) -> list[str]:
    """An event may have no name, which is read as `message`: the official clients go by its type."""
    events = content.events
    kinds = [event.get("type") for event in events]
    numbers = [as_count(event.get("sequence_number")) for event in events]
    responses = [event["response"] for event in events if "response" in event]
    return broken_rules(
        {
            "its Content-Type is not `text/event-stream`": "text/event-stream" in content_type,
            "an event has no `type`": all(map(as_text, kinds)),
            "an event's name is not its `type`": all(
                name in ("message", kind) for name, kind in zip(content.event_names, kinds, strict=True)
            ),
            "it does not begin with `response.created`": kinds[0] == "response.created",
            "the response that it begins with has no `output`": kinds[0] != "response.created"
            or has_types(events[0].get("response"), output=list),
            "it does not end with one `response.completed` or `response.incomplete`": (
                [at for at, kind in enumerate(kinds) if kind in _ENDS] == [len(kinds) - 1]
            ),
            "an event has no `sequence_number`": None not in numbers,
            "its sequence numbers do not rise": all(
                one < later for one, later in pairwise(number for number in numbers if number is not None)
            ),
            "its events do not share one response `id`": all(
                dig(response, "id") == dig(responses[0], "id") for response in responses
            ),
        }
    )


def _item_event_flaws(events: Sequence[Json]) -> list[str]:
    """The official clients build each item from its events, and raise at one that they cannot place."""
    flaws: list[str] = []
    added: list[Json] = []
    parts: list[int] = []
    done: set[int] = set()
    for event in events:
        kind, index = as_text(event.get("type")) or "", event.get("output_index")
        if not kind.startswith((_ITEM_ADDED, _ITEM_DONE, *_IN_AN_ITEM)):
            continue
        rules: dict[str, object] = {"an item's event has no `output_index`": as_count(index) is not None}
        if kind == _ITEM_ADDED:
            rules["its items' `output_index` does not count from 0"] = index in (None, len(added))
            added.append(event)
            parts.append(len(_listed(event.get("item"), "content")))
        elif (place := _place(event, added)) is None or place in done:
            rules["an item's event comes before the item is added, or after it is done"] = False
        else:
            first, part = added[place].get("item"), as_count(event.get("content_index"))
            parts[place] += kind == _PART_ADDED
            rules["an item's events do not share one id"] = _item_id(event) == _id_of(first)
            if kind.startswith(_IN_A_PART):
                rules["a part's event has no `content_index`"] = part is not None
            if kind == _TEXT_DELTA:
                rules["text comes before its part is added"] = (part or 0) < parts[place]
            if kind == _ITEM_DONE:
                done.add(place)
        flaws += broken_rules(rules)
    flaws += broken_rules({"an item is added and never done": len(done) == len(added)})
    return list(dict.fromkeys(flaws))


def _final_flaws(content: Content, final: Json) -> list[str]:
    """One client reads the deltas, another each item as it is done, and a third only the last event."""
    output, status = _listed(final.get("response"), "output"), as_text(dig(final, "response", "status"))
    done = [event for event in content.events if event.get("type") == _ITEM_DONE]
    done.sort(key=lambda event: as_count(event.get("output_index")) or 0)
    texts = [as_text(event.get("text")) or "" for event in content.events if event.get("type") == _TEXT_DONE]
    rules: dict[str, object] = {
        "its last event's `type` and `status` disagree": final["type"] == f"response.{status}",
        "an item that was streamed is not in the final response": all(
            _item_id(event) in map(_id_of, output) for event in done
        ),
        f"`{_TEXT_DONE}` and the deltas differ in their text": "".join(texts) == content.first.text,
    }
    for what, items in (
        ("the final response", output),
        ("its done items", [one.get("item") for one in done]),
    ):
        whole = Builder().read([Event(0, "", {"output": items})], _absorb_response).first
        for part in ("text", "reasoning", "tool_calls"):
            is_same = (getattr(whole, part) or None) == (getattr(content.first, part) or None)
            rules[f"{what} and the deltas differ in their {part.replace('_', ' ')}"] = is_same
    return broken_rules(rules)
