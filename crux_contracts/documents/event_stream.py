"""Server-sent events, read by httpx-sse as a client would read them."""

from collections.abc import Iterable, Iterator

DONE = "[DONE]"


def read_events(pieces: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """The type and the data of each event, as soon as the piece that completes it has been taken."""
    import httpx
    from httpx_sse import EventSource

    def content() -> Iterator[bytes]:
        tail = b""
        for piece in pieces:
            tail = (tail + piece).rstrip()[-len(DONE) :]
            yield piece
        if tail == DONE.encode():  # Clients accept a last event with no blank line after it.
            yield b"\n\n"

    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=content())
    for event in EventSource(response).iter_sse():
        yield event.event, event.data
