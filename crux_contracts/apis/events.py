"""The JSON objects in a body: the whole of it, its server-sent events, or its lines."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crux_contracts.apis.content import Chunk, Failure, FailureKind, Json
from crux_contracts.documents.event_stream import DONE, read_events
from crux_contracts.documents.json_values import dig, error_message, loaded

# Not a field of the event-stream standard, so its parser drops it; llama-server has used it.
_ERROR_FIELD = re.compile(rb"^error: *(.*)", re.MULTILINE)


class Unreadable(Exception):
    """Ends the reading of a response."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)


class Event(NamedTuple):
    """`name` is that of a server-sent event. `data` is None for `[DONE]`."""

    at_s: float
    name: str
    data: Json | None


def whole_body(chunks: Sequence[Chunk]) -> Iterator[Event]:
    """Raises `Unreadable`, as the others do, at an error or at what is no JSON object."""
    yield Event(0, "", _object(_joined(chunks).decode(errors="replace")))


def server_sent_events(chunks: Sequence[Chunk]) -> Iterator[Event]:
    now, count = 0.0, 0

    def pieces() -> Iterator[bytes]:
        nonlocal now
        for chunk in chunks:
            now = chunk.at_s
            yield chunk.content

    for name, data in read_events(pieces()):
        if name == "error":
            raise Unreadable("error", error_message(loaded(data) or data))
        if data:
            count += 1
            yield Event(now, name, None if data.strip() == DONE else _object(data))
    body = _joined(chunks)
    if found := _ERROR_FIELD.search(body):
        said = found[1].decode(errors="replace")
        raise Unreadable("error", error_message(loaded(said) or said))
    if not count and (whole := loaded(body)) is not None:
        if dig(whole, "error"):
            raise Unreadable("error", error_message(whole))
        raise Unreadable("unparseable", "a stream was asked for, and it sent one whole reply")


def json_lines(chunks: Sequence[Chunk]) -> Iterator[Event]:
    pending = bytearray()
    for at_s, content in chunks:
        pending += content
        if b"\n" in content:
            *lines, pending = pending.split(b"\n")
            yield from (
                Event(at_s, "", _object(one.decode(errors="replace"))) for one in lines if one.strip()
            )
    # A last line with no end is whole only if it parses.
    if loaded(last := pending.decode(errors="replace")) is not None:
        yield Event(chunks[-1].at_s, "", _object(last))


def _joined(chunks: Sequence[Chunk]) -> bytes:
    return b"".join(chunk.content for chunk in chunks)


def _object(text: str) -> Json:
    found = loaded(text)
    if not isinstance(found, dict):
        if text.lstrip().startswith(("data:", "event:")):
            raise Unreadable("unparseable", "a whole reply was asked for, and it sent a stream")
        raise Unreadable("unparseable", f"the response is not a JSON object: {text[:60]!r}")
    if found.get("error"):
        raise Unreadable("error", error_message(found))
    return found
