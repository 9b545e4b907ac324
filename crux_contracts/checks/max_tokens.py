from collections.abc import Mapping
from functools import partial
from typing import Any

from crux_contracts.checks.shared import counting
from crux_contracts.plugin import (
    RIGHT,
    Client,
    Observation,
    Outcome,
    ServerCheck,
    all_of,
    edited,
    quoted,
    unmeasured,
)

_LIMIT = 7
_MOST_EVENTS = 8 * _LIMIT
"""A stream with no limit could run to the end of the context, so it is left after this many."""


class MaxTokens(ServerCheck):
    """`max_tokens` and `max_completion_tokens` each hold, whole and streamed, and the finish reason says so.

    The length of the text is checked as well as the server's own count.
    """

    cost = 30
    flags = ("max_tokens",)

    def run(self, client: Client) -> Outcome:
        if client.is_command_line:
            return _on_a_command_line(client)
        names = ("max_tokens", "max_completion_tokens")
        return all_of(*(partial(_holds, client, name, stream) for name in names for stream in (True, None)))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"limit-ignored": edited(good, text=", ".join(map(str, range(1, 31))))}


def _holds(client: Client, name: str, stream: bool | None) -> Outcome:
    limit: dict[str, Any] = {"max_tokens": None, name: _LIMIT}
    reply = client.chat(counting(), stream=stream, leave_after=_MOST_EVENTS if stream else None, **limit)
    if name not in reply.sent:
        return unmeasured(f"the server refuses `{name}`, and asks for its successor", "refused")
    count, words = reply.completion_tokens, len(reply.generated.split())
    if words > _LIMIT or (count or 0) > _LIMIT:
        size = f"{count} tokens" if (count or 0) > _LIMIT else f"at least {words} words"
        return reply.wrong(f"`{name}` is {_LIMIT}, and the reply has {size}: {quoted(reply.generated)}")
    if reply.finish == "length" and count not in (None, _LIMIT):
        return reply.wrong(f"`{name}` is {_LIMIT}, and the reply was cut at {count} tokens")
    if reply.finish == "length":
        return RIGHT
    if len(client.chat(counting(), max_tokens=3 * _LIMIT).generated) <= len(reply.generated):
        return reply.cannot_tell("the model ended its reply before the limit")
    return reply.wrong(
        f"the reply was cut at `{name}`, and the finish reason is `{reply.finish}`, not `length`"
    )


def _on_a_command_line(client: Client) -> Outcome:
    asked = "Describe the sea in a long paragraph."
    short = client.chat(asked, max_tokens=_LIMIT)
    if (words := len(short.generated.split())) > _LIMIT:
        return short.wrong(
            f"the limit is {_LIMIT} tokens, and the reply has {words} words: {quoted(short.text)}"
        )
    longer = client.chat(asked, max_tokens=4 * _LIMIT)
    if len(longer.generated) <= len(short.generated):
        return longer.cannot_tell("the reply is no longer with a higher limit")
    return RIGHT
