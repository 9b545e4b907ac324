"""What the tests of the two APIs share: their captures, a full request, and damage to a reply."""

import json
from pathlib import Path

from crux_contracts.apis.content import Chunk

CAPTURES = Path(__file__).with_name("captures")
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]
HELLO = {"role": "user", "content": "Hello."}
CALLS = [
    {
        "id": city,
        "type": "function",
        "function": {"name": "get_weather", "arguments": f'{{"city": "{city}"}}'},
    }
    for city in ("Oslo", "Lima")
]
FULL_REQUEST = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        HELLO,
        {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": CALLS},
        {"role": "tool", "tool_call_id": "Oslo", "content": "Snow."},
        {"role": "tool", "tool_call_id": "Lima", "content": "Fog."},
    ],
    "max_tokens": 9,
    "temperature": 0,
    "top_p": 0.5,
    "top_k": 3,
    "stream": True,
    "stream_options": {"include_usage": True},
    "stop": "END",
    "tools": TOOLS,
    "response_format": {"type": "json_schema", "json_schema": {"name": "place", "schema": CITY}},
}
GONE = object()


def captures(api_name):
    return json.loads((CAPTURES / f"{api_name}.json").read_text())


def decoded(api, body, is_stream):
    return api.decode([Chunk(0, body.encode())], is_stream=is_stream)


def changed(value, path, new):
    """A copy with `new` at the end of `path`, or with nothing there if it is `GONE`."""
    copy, (step, *rest) = value.copy(), path
    if new is GONE and not rest:
        del copy[step]
    else:
        copy[step] = changed(value[step], rest, new) if rest else new
    return copy


def damaged(value):
    """Each copy in which one value is gone, or is of another type."""
    others = (GONE, None, True, -1, 1.5, "\ud83d", [], [7], {}, [{}], {"type": []})
    return (changed(value, path, new) for path in _paths(value) for new in others)


def _paths(value):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield [step]
            yield from ([step, *rest] for rest in _paths(value[step]))
