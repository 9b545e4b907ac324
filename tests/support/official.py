"""Responses as OpenAI's own package reads them, to hold our reading against."""

import json
import re
import warnings

import httpx
from openai import APIResponseValidationError, OpenAI

from crux_contracts.apis.content import Chunk, ToolCall, Usage
from crux_contracts.apis.registry import api_at


def is_streamed(exchange):
    return bool(json.loads(exchange.request_body).get("stream"))


def decoded(exchange):
    return api_at(exchange.path).decode([Chunk(0, exchange.body.encode())], is_stream=is_streamed(exchange))


def flaws_of(exchange):
    api = api_at(exchange.path)
    return list(api.flaws(decoded(exchange), exchange.content_type, is_stream=is_streamed(exchange)))


def assert_read_alike(exchange):
    """`exchange` is a complete reply. If the package's strict validation refuses it, we must name a flaw."""
    ours = decoded(exchange)
    assert ours.failure is None
    if refusal := strict_refusal(exchange):
        assert len(ours.choices) == 1 and flaws_of(exchange), refusal
    choices, usage = _read(exchange, is_strict=False)
    assert ours.usage == usage
    assert choices == {
        index: (one.text, one.reasoning, list(one.tool_calls), one.finish, _scores(one.logprobs))
        for index, one in ours.choices.items()
    }


def strict_refusal(exchange):
    """What the package raises as it validates a reply and joins its events, if anything."""
    if exchange.path == "/v1/completions" and is_streamed(exchange):
        # The package has one type for a reply and its events, so it refuses the null that each event has.
        exchange = exchange.but(body=re.sub(r'("finish_reason": ?)null', r'\1"stop"', exchange.body))
    if exchange.path == "/v1/responses" and "cache_write_tokens" not in exchange.body:
        # The package requires this count of OpenAI's billing. We do not: ollama lacks nothing else.
        exchange = exchange.but(
            body=exchange.body.replace('"cached_tokens"', '"cache_write_tokens":0,"cached_tokens"')
        )
    try:
        _read(exchange, is_strict=True)
    except (APIResponseValidationError, RuntimeError, LookupError, TypeError, AssertionError) as error:
        return error
    return None


def _read(exchange, *, is_strict):
    response = httpx.Response(200, headers={"content-type": exchange.content_type}, text=exchange.body)
    client = OpenAI(
        api_key="none",
        base_url="http://127.0.0.1",
        http_client=httpx.Client(transport=httpx.MockTransport(lambda _: response)),
        _strict_response_validation=is_strict,
    )
    read = {"/v1/chat/completions": _chat, "/v1/completions": _completions, "/v1/responses": _responses}
    return read[exchange.path](client, is_streamed(exchange))


def _scores(entries):
    """Of our entries or the package's: each token, its logprob and its alternatives."""
    return [
        (one.token, one.logprob, {other.token: other.logprob for other in _alternatives(one) or ()})
        for one in entries or ()
    ]


def _alternatives(entry):
    return entry.alternatives if isinstance(entry, tuple) else entry.top_logprobs


def _by_choice(got, is_stream, join):
    events = list(got) if is_stream else [got]
    pieces = [piece for event in events for piece in event.choices]
    indexes = {piece.index for piece in pieces}
    choices = {index: join([piece for piece in pieces if piece.index == index]) for index in indexes}
    usage = next((event.usage for event in reversed(events) if event.usage), None)
    reasoning = usage and getattr(usage.completion_tokens_details, "reasoning_tokens", None)
    cached = usage and getattr(usage.prompt_tokens_details, "cached_tokens", None)
    return choices, usage and Usage(
        usage.prompt_tokens, usage.completion_tokens, usage.total_tokens, reasoning, cached
    )


def _chat(client, is_stream):
    def join(pieces):
        parts = [piece.delta if is_stream else piece.message for piece in pieces]
        calls = {}
        for part in parts:
            for at, call in enumerate(part.tool_calls or ()):
                place, function = call.index if is_stream else at, call.function
                name, arguments, first_id = calls.get(place, ("", "", call.id))
                calls[place] = ToolCall(
                    name + (function.name or ""), arguments + (function.arguments or ""), first_id
                )
        # OpenAI has no field for reasoning here. The package keeps the one that a server adds.
        thoughts = (
            getattr(part, "reasoning_content", None) or getattr(part, "reasoning", None) for part in parts
        )
        return (
            "".join(part.content or "" for part in parts),
            "".join(filter(None, thoughts)),
            list(calls.values()),
            pieces[-1].finish_reason,
            _scores(entry for piece in pieces if piece.logprobs for entry in piece.logprobs.content or ()),
        )

    return _by_choice(
        client.chat.completions.create(model="any", messages=[], stream=is_stream), is_stream, join
    )


def _completions(client, is_stream):
    def scores(table):
        if table.tokens is not None:
            return zip(table.tokens, table.token_logprobs, table.top_logprobs, strict=True)
        # The package keeps the chat API's shape as a field that it does not know.
        return [
            (
                one["token"],
                one["logprob"],
                {other["token"]: other["logprob"] for other in one["top_logprobs"]},
            )
            for one in table.content
        ]

    def join(pieces):
        entries = [entry for piece in pieces if piece.logprobs for entry in scores(piece.logprobs)]
        return "".join(piece.text for piece in pieces), "", [], pieces[-1].finish_reason, entries

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of the whole route
        got = client.completions.create(model="any", prompt="", stream=is_stream)
    return _by_choice(got, is_stream, join)


def _responses(client, is_stream):
    """Of a stream it gives the final response, where we join the deltas."""
    if is_stream:
        with client.responses.stream(model="any", input="") as stream:
            response = [event.response for event in stream if hasattr(event, "response")][-1]
    else:
        response = client.responses.create(model="any", input="")
    messages, thoughts, calls = (
        [item for item in response.output if item.type == kind]
        for kind in ("message", "reasoning", "function_call")
    )
    cut = response.incomplete_details and response.incomplete_details.reason
    finish = {"max_output_tokens": "length"}.get(cut, cut) or ("tool_calls" if calls else "stop")
    choice = (
        response.output_text,
        "".join(part.text for item in thoughts for part in [*(item.content or ()), *item.summary]),
        [ToolCall(call.name, call.arguments, call.call_id) for call in calls],
        finish,
        _scores(entry for item in messages for part in item.content for entry in part.logprobs or ()),
    )
    usage = response.usage
    reasoning = usage and getattr(usage.output_tokens_details, "reasoning_tokens", None)
    cached = usage and getattr(usage.input_tokens_details, "cached_tokens", None)
    return {0: choice}, usage and Usage(
        usage.input_tokens, usage.output_tokens, usage.total_tokens, reasoning, cached
    )
