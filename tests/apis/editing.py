"""Makes test doubles out of captured replies of OpenAI's APIs."""

import json
import re

from tests.support.official import is_streamed

GONE = object()


def events_of(exchange):
    texts = (
        re.findall(r"^data: ({.*)", exchange.body, re.MULTILINE) if is_streamed(exchange) else [exchange.body]
    )
    return [json.loads(text) for text in texts]


def with_events(exchange, events):
    if not is_streamed(exchange):
        return exchange.but(body=json.dumps(events[0]))
    names = [f"event: {json.dumps(one['type'])[1:-1]}\n" if "type" in one else "" for one in events]
    body = "".join(f"{name}data: {json.dumps(one)}\n\n" for name, one in zip(names, events, strict=True))
    return exchange.but(body=body + "data: [DONE]\n\n" * ("[DONE]" in exchange.body))


def changed(exchange, path, value):
    """Slashes part the steps of `path`. The first is the number of an event, or its type."""
    events = events_of(exchange)
    first, *steps = (int(step) if re.fullmatch(r"-?\d+", step) else step for step in path.split("/"))
    if isinstance(first, str):
        first = [one["type"] for one in events].index(f"response.{first}")
    *above, last = first, *steps
    parent = events
    for step in above:
        parent = parent[step]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return with_events(exchange, events)
