"""Server-sent events, read as the HTML standard says."""

from collections.abc import Iterable, Iterator

DONE = "[DONE]"


def read_events(pieces: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """The type and the data of each event, as soon as the piece that completes it has been taken."""
    name, data = b"", list[bytes]()
    for line in _lines(pieces):
        if line:
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                name = value.removeprefix(b" ")
        elif name or data:
            yield name.decode(errors="replace") or "message", b"\n".join(data).decode(errors="replace")
            name, data = b"", []


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    unended, last, had_return = list[bytes](), b"", False
    for piece in filter(None, pieces):
        lines = (piece.removeprefix(b"\n") if had_return else piece).splitlines()
        had_return = piece.endswith(b"\r")
        rest = [] if piece.endswith((b"\n", b"\r")) else [lines.pop()]
        if lines and unended:
            lines[0], unended = b"".join([*unended, lines[0]]), []
        unended += rest
        last = (last + piece).rstrip()[-len(DONE) :]
        yield from lines
    if last == DONE.encode():  # Clients accept a last event with no blank line after it.
        yield from (b"".join(unended), b"")
