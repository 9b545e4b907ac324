"""No installed API raises, whatever a server sends."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crux_contracts.apis.content import Chunk
from crux_contracts.apis.registry import api_named, api_names
from tests.apis.capture_openai import captured
from tests.apis.editing import events_of, with_events
from tests.support.official import is_streamed

ODD_VALUES = [None, True, -1, 1.5, 10**400, float("nan"), "", "\ud83d", [], [None], [[]], [{}], {}, {"a": []}]
# The words that the APIs look for, so that random JSON gets past their first look.
WORDS = st.sampled_from(
    [
        "choices",
        "delta",
        "message",
        "content",
        "content_block",
        "text",
        "thinking",
        "index",
        "type",
        "usage",
        "logprobs",
        "tokens",
        "top_logprobs",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "input",
        "output",
        "item",
        "response",
        "status",
        "done",
        "function_call",
        "reasoning",
        "output_text",
        "completed",
        "response.completed",
        "response.output_item.added",
        "response.output_text.delta",
        "message_start",
        "content_block_start",
        "content_block_delta",
        "tool_use",
    ]
)
JSON = st.recursive(
    WORDS | st.sampled_from([0, *ODD_VALUES]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
PIECES = st.binary(max_size=20) | st.builds(
    lambda frame, value: (frame % json.dumps(value)).encode(),
    st.sampled_from(["%s", "%s\n", "data: %s\n\n", "event: error\ndata: %s\n\n", "error: %s\n\n"]),
    st.dictionaries(WORDS, JSON, max_size=4),
)


def read(name, pieces, is_stream):
    api = api_named(name)
    content = api.decode([Chunk(0, piece) for piece in pieces], is_stream=is_stream)
    assert content.failure or content.choices or content.results
    said = [content.failure.message] if content.failure else [*api.flaws(content, "", is_stream=is_stream)]
    # A receipt must be able to hold each of them.
    for text in (*said, content.first.text, content.first.reasoning):
        text.encode()


@pytest.mark.parametrize("name", api_names())
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(pieces=st.lists(PIECES, max_size=4), is_stream=st.booleans())
def test_random_bytes_and_json(name, pieces, is_stream):
    read(name, pieces, is_stream)


def test_logprobs_that_are_nested_as_deeply_as_json_allows():
    for depth in range(400, 520):
        entry = '{"top_logprobs":[' * depth + "]}" * depth
        read("chat", [b'{"choices":[{"logprobs":{"content":[%s]}}]}' % entry.encode()], False)


def places(value, above=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, one in inner:
        yield value, key, (*above, key)
        yield from places(one, (*above, key))


@pytest.mark.parametrize("name", ["chat", "completions", "responses"])
def test_each_value_of_a_real_reply_replaced_by_an_odd_one(name):
    own = [one for one in captured().values() if one.path == api_named(name).path]
    seen = set()
    for exchange in own:
        events = events_of(exchange)
        for event in events:
            for parent, key, path in list(places(event)):
                place = (is_streamed(exchange), event.get("type"), path)
                if place in seen or "timings" in path:
                    continue
                seen.add(place)
                kept = parent[key]
                for parent[key] in (None, 1.5, "\ud83d", [[]], {"a": []}):
                    read(name, [with_events(exchange, events).body.encode()], is_streamed(exchange))
                parent[key] = kept
