"""A request that failed, with less and less in it. The first that succeeds shows what the server refuses.

The conversation and the token limit stay, since no server may refuse those.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from crux_contracts.apis.content import Json

_REQUIRED = {"stream", "stop"}


class Simpler(NamedTuple):
    body: Json
    left_out: str


def simpler_requests(body: Json, limit: str, accepted: Collection[str]) -> Iterator[Simpler]:
    """The server is known to take the token limit under the name `limit`, and the parameters `accepted`."""
    plain = {"messages", "prompt", limit, *accepted, *["temperature"] * (not body.get("temperature"))}
    optional = [name for name in body if name not in plain]
    if len(optional) > 1:
        yield from (Simpler(_without(body, [name], limit), f"`{name}`") for name in optional)
    bare, left_out = _without(body, optional, limit), [f"`{name}`" for name in optional]
    if optional:
        yield Simpler(bare, " and ".join(left_out))
    messages = body.get("messages") or []
    turns = [one for one in messages if one["role"] in ("user", "assistant") and not one.get("tool_calls")]
    roles = sorted({one["role"] for one in messages} - {"user", "assistant"})
    has_parts = any(isinstance(one.get("content"), list) for one in turns)
    if roles or has_parts:
        left_out += [*(f"`{role}` messages" for role in roles), *["content parts"] * has_parts]
        yield Simpler(bare | {"messages": [_as_text(one) for one in turns]}, " and ".join(left_out))


def only_required(body: Json, left_out: str, accepted: Collection[str]) -> Json | None:
    """If `left_out` is streaming or `stop`, the request with no optional parameter beside that."""
    plain = {"messages", "temperature", "max_tokens", "max_completion_tokens", *_REQUIRED, *accepted}
    is_required = set(left_out.replace("`", "").split(" and ")) <= _REQUIRED and "messages" in body
    return {name: value for name, value in body.items() if name in plain} if is_required else None


def _without(body: Json, names: Collection[str], limit: str) -> Json:
    kept = {name: value for name, value in body.items() if name not in names}
    if "temperature" in names:
        kept["temperature"] = 0
    if "max_completion_tokens" in names:
        kept.setdefault(limit, body["max_completion_tokens"])
    return kept


def _as_text(message: Json) -> Json:
    parts = message.get("content")
    if not isinstance(parts, list):
        return message
    return message | {"content": " ".join(part.get("text", "") for part in parts)}
