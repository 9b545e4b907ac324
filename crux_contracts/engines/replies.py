"""Read a reply out of the body of a generating route, streamed or not, and name what is wrong with it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crux_contracts.documents.event_stream import DONE, read_events
from crux_contracts.documents.json_values import (
    as_count,
    as_text,
    dig,
    error_message,
    loaded,
    message_content,
)
from crux_contracts.engines.job import Job
from crux_contracts.model.observation import Observation, ToolCall

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
OLLAMA_CHAT, OLLAMA_GENERATE = "/api/chat", "/api/generate"
ROUTES = (CHAT, COMPLETIONS, OLLAMA_CHAT, OLLAMA_GENERATE)

# Not a field of the event-stream standard, so its parser drops it; llama-server has used it.
_ERROR_FIELD = re.compile(rb"^error: *(.*)", re.MULTILINE)


class Chunk(NamedTuple):
    """Part of a body, and the seconds from the request to its arrival."""

    at_s: float
    content: bytes


@dataclass
class _Reply:
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    calls: dict[int, tuple[list[str], list[str]]] = field(default_factory=dict)
    finish: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    done: bool = False  # ollama's routes may end a reply and give no reason
    ended: bool = False
    replayed: bool = False
    fault: str | None = None


def read_reply(job: Job, route: str, stream: bool, chunks: Sequence[Chunk]) -> Observation:
    """For a response whose status was 200. Whatever text came is kept beside a fault."""
    reply = _Reply()
    body = b"".join(chunk.content for chunk in chunks)
    if not stream:
        _absorb(reply, route, loaded(body.decode(errors="replace")), 0)
    elif route in (OLLAMA_CHAT, OLLAMA_GENERATE):
        _read_lines(reply, route, chunks)
    else:
        _read_events(reply, route, chunks, body)
    text, reasoning = as_text("".join(reply.text)), as_text("".join(reply.reasoning))
    return Observation(
        status=0,
        fault=reply.fault or _fault(reply, stream),
        text=text if reply.text or reasoning else None,
        reasoning=reasoning or None,
        finish=job.finish(reply.finish or reply.done, reply.completion_tokens),
        finish_reason=reply.finish,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
        tool_calls=[_joined(*reply.calls[index]) for index in sorted(reply.calls)] or None,
        stdout=body.decode(errors="replace"),
        **(_speed(reply) if stream else {}),
    )


def arrivals(chunks: Sequence[Chunk]) -> list[float]:
    """When each piece of a chat stream's text came. One that says that it is replayed came all at once."""
    reply = _Reply()
    _read_events(reply, CHAT, chunks, b"")
    return [round(at_s, 5) for at_s in reply.arrivals[: 1 if reply.replayed else None]]


def _fault(reply: _Reply, stream: bool) -> str | None:
    if stream and not reply.ended:
        return "stream_truncated"
    if stream and not reply.arrivals:
        return "stream_zero_deltas"
    if not (reply.calls or "".join(reply.text + reply.reasoning).strip()):
        return "empty_text"
    if reply.finish is None and not reply.done:
        return "stream_no_finish" if stream else "no_finish"
    return None


def _speed(reply: _Reply) -> dict[str, Any]:
    """Tokens are counted by the engine, as a delta may hold several. A reply in one piece has no rate."""
    if not reply.arrivals:
        return {}
    tokens, span = reply.completion_tokens, reply.arrivals[-1] - reply.arrivals[0]
    # A server holds a tool call back until it has parsed the name, so its pieces say nothing of the rate.
    is_live = span > 0 and not (reply.calls or reply.replayed)
    rate = round((tokens - 1) / span, 3) if tokens and tokens > 1 and is_live else None
    return {"first_token_s": round(reply.arrivals[0], 4), "decode_rate": rate}


def _read_events(reply: _Reply, route: str, chunks: Sequence[Chunk], body: bytes) -> None:
    for at_s, kind, data in _events(chunks):
        if kind == "error":
            reply.fault = f"stream_error: {error_message(loaded(data) or data)}"
        elif data.strip() == DONE:
            reply.ended = True
        elif data:
            _absorb(reply, route, loaded(data), at_s, "stream_error")
        if reply.fault:
            return
    if found := _ERROR_FIELD.search(body):
        said = found[1].decode(errors="replace")
        reply.fault = f"stream_error: {error_message(loaded(said) or said)}"
    elif not reply.ended and (whole := loaded(body)) is not None:
        reply.fault = f"stream_error: {error_message(whole)}" if dig(whole, "error") else "unparseable"


def _events(chunks: Sequence[Chunk]) -> Iterator[tuple[float, str, str]]:
    now = 0.0

    def pieces() -> Iterator[bytes]:
        nonlocal now
        for chunk in chunks:
            now = chunk.at_s
            yield chunk.content

    for kind, data in read_events(pieces()):
        yield now, kind, data


def _read_lines(reply: _Reply, route: str, chunks: Sequence[Chunk]) -> None:
    pending = bytearray()
    for at_s, content in chunks:
        pending += content
        if b"\n" not in content:
            continue
        *lines, pending = pending.split(b"\n")
        for line in lines:
            if line.strip() and not reply.fault:
                _absorb(reply, route, loaded(line.decode(errors="replace")), at_s, "stream_error")
    # A last line with no end is whole only if it parses.
    if not reply.fault and (last := loaded(pending.decode(errors="replace"))) is not None:
        _absorb(reply, route, last, chunks[-1].at_s, "stream_error")


def _absorb(reply: _Reply, route: str, event: object, at_s: float, on_error: str = "error") -> None:
    if not isinstance(event, dict):
        reply.fault = "unparseable"
        return
    if event.get("error"):
        reply.fault = f"{on_error}: {error_message(event)}"
        return
    if route in (OLLAMA_CHAT, OLLAMA_GENERATE):
        part = event.get("message") if route == OLLAMA_CHAT else event
        text, thought = dig(part, "content" if route == OLLAMA_CHAT else "response"), dig(part, "thinking")
        counts = event.get("prompt_eval_count"), event.get("eval_count")
        reply.ended = reply.done = reply.done or event.get("done") is True
        finish = event.get("done_reason") if event.get("done") is True else None
    else:
        choice = dig(event, "choices", 0)
        part = dig(choice, "delta") or dig(choice, "message")
        text = message_content(part) if route == CHAT else dig(choice, "text")
        thought = dig(part, "reasoning_content") or dig(part, "reasoning")
        counts = dig(event, "usage", "prompt_tokens"), dig(event, "usage", "completion_tokens")
        finish = dig(choice, "finish_reason")
        reply.replayed = reply.replayed or event.get("stream_mode") == "replayed"
        _absorb_calls(reply, dig(part, "tool_calls") or [], at_s)
    pieces = [(kept, piece) for kept, piece in ((reply.text, text), (reply.reasoning, thought)) if piece]
    if any(not isinstance(piece, str) for _, piece in pieces):
        reply.fault = "unparseable: its `content` is not text"
        return
    for kept, piece in pieces:
        kept.append(piece)
        reply.arrivals.append(at_s)
    reply.finish = as_text(finish) or reply.finish
    if reply.finish in ("error", "abort", "content_filter"):
        reply.fault = f"{on_error}: finish reason {reply.finish}"
    if (count := as_count(counts[0])) is not None:
        reply.prompt_tokens = count
    if (count := as_count(counts[1])) is not None:
        reply.completion_tokens = count


def _absorb_calls(reply: _Reply, pieces: object, at_s: float) -> None:
    """As clients do it: each piece says by its `index` which call it continues."""
    for piece in pieces if isinstance(pieces, list) else [None]:
        index = as_count(dig(piece, "index"))
        parts = [dig(piece, "function", key) for key in ("name", "arguments")]
        if index is None or not all(isinstance(part, str | None) for part in parts):
            reply.fault = "unparseable"
            return
        for kept, part in zip(reply.calls.setdefault(index, ([], [])), parts, strict=True):
            kept.append(part or "")
        reply.arrivals.append(at_s)


def _joined(name: list[str], arguments: list[str]) -> ToolCall:
    return ToolCall(name=as_text("".join(name)) or "", arguments=as_text("".join(arguments)) or "")
