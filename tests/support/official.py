"""Responses as OpenAI's own package reads them, to hold our reading against."""

import httpx
from openai import OpenAI

from crux_contracts.judge.http_reply import read_reply


def assert_read_alike(exchange):
    """`exchange` is a whole, successful reply of the chat route. The package validates it strictly."""
    response = httpx.Response(200, headers={"content-type": exchange.content_type}, text=exchange.body)
    transport = httpx.MockTransport(lambda _: response)
    client = OpenAI(
        api_key="none",
        base_url="http://127.0.0.1",
        http_client=httpx.Client(transport=transport),
        _strict_response_validation=True,
    )
    ours = read_reply(0, exchange)
    is_stream = bool(ours.sent.get("stream"))
    got = client.chat.completions.create(model="any", messages=[], stream=is_stream)
    events = list(got) if is_stream else [got]
    assert set(ours.choices) == {choice.index for event in events for choice in event.choices}
    for index, choice in ours.choices.items():
        pieces = [piece for event in events for piece in event.choices if piece.index == index]
        parts = [piece.delta if is_stream else piece.message for piece in pieces]
        assert choice.text == "".join(part.content or "" for part in parts)
        assert choice.finish == pieces[-1].finish_reason
        calls = [call.function.arguments for part in parts for call in part.tool_calls or ()]
        assert [call["function"].get("arguments") for call in choice.tool_calls] == calls
        tokens = [entry.token for piece in pieces if piece.logprobs for entry in piece.logprobs.content]
        assert [entry["token"] for entry in choice.logprobs or ()] == tokens
    usage = next((event.usage for event in reversed(events) if event.usage), None)
    counts = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
    assert (ours.prompt_tokens, ours.completion_tokens) == counts
