"""One HTTP/1.1 exchange on a connection of its own, within a limit on the whole of it.

h11 does the parsing, as it does for OpenAI's and Anthropic's clients, so we refuse the replies that they do.
"""

import itertools
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self, cast

import h11

from crux_contracts.engines.idleness import LOOK_S, Idleness

_READ_BYTES = 1 << 16
_MOST_HEADER_BYTES = 100 << 10
_LONGEST_WAIT_S = 2_000_000
"""A socket takes no more than 2^31 milliseconds."""


class Place(NamedTuple):
    """With `tls` if it speaks that."""

    host: str
    port: int
    tls: ssl.SSLContext | None


class NoReply(Exception):
    """The message is httpx's name for the fault, which receipts and known failures quote."""


class Connection:
    """Its methods raise `NoReply`, or `TimeoutError` once the time is up, even while a server drips.

    With `idleness`, the time is also up when that finds the server stuck.
    """

    def __init__(self, timeout_s: float, idleness: Idleness | None = None) -> None:
        self._idleness = idleness
        self._end = time.monotonic() + timeout_s
        self._socket: socket.socket | None = None
        self._http: h11.Connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._socket:
            self._socket.close()

    def open(self, place: Place) -> None:
        try:
            self._socket = socket.create_connection((place.host, place.port), self._left_s())
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except TimeoutError:
            raise
        except (OSError, UnicodeError) as error:
            raise NoReply("ConnectError") from error
        self._secure(place)

    def tunnel(self, place: Place, headers: dict[str, str]) -> None:
        """Through the proxy that is open."""
        target = f"[{place.host}]:{place.port}" if ":" in place.host else f"{place.host}:{place.port}"
        if self.ask("CONNECT", target, {"Host": target, **headers}.items(), b"").status_code // 100 != 2:
            raise NoReply("ProxyError")
        self._secure(place)

    def ask(
        self, method: str, target: str, headers: Iterable[tuple[str, str]], body: bytes | Iterable[bytes]
    ) -> h11.Response:
        """Returns when the reply's headers have come."""
        self._http = h11.Connection(h11.CLIENT, _MOST_HEADER_BYTES)
        try:
            head = self._http.send(h11.Request(method=method, target=target, headers=list(headers)))
            parts = self._framed(head, [body] if isinstance(body, bytes) else body)
            # A server may refuse a long request before it has all of it, and its reply says why.
            all(map(self._write, [b"".join(parts)] if isinstance(body, bytes) else parts))
        except h11.LocalProtocolError as error:
            raise NoReply("LocalProtocolError") from error
        while not isinstance(event := self._next(), h11.Response):
            pass  # 100 Continue and its like
        return event

    def pieces(self) -> Iterator[bytes]:
        """Of the reply's body, as they come."""
        while isinstance(event := self._next(), h11.Data):
            yield bytes(event.data)

    def _framed(self, head: bytes, body: Iterable[bytes]) -> Iterator[bytes]:
        yield head
        for piece in filter(None, body):
            yield self._http.send(h11.Data(piece))
        yield self._http.send(h11.EndOfMessage())

    def _write(self, content: bytes) -> bool:
        try:
            self._timed().sendall(content)
        except TimeoutError:
            raise
        except OSError:
            return False
        return True

    def _next(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(self._read())
        except h11.RemoteProtocolError as error:
            raise NoReply("RemoteProtocolError") from error
        except TimeoutError:
            raise
        except OSError as error:
            raise NoReply("ReadError") from error
        return event

    def _read(self) -> bytes:
        if self._idleness is None:
            return self._timed().recv(_READ_BYTES)
        for looks in itertools.count(1):
            connected = self._timed(LOOK_S)
            try:
                piece = connected.recv(_READ_BYTES)
            except TimeoutError:
                if self._idleness.is_stuck(looks):
                    raise
            else:
                break
        self._idleness.note_reply()
        return piece

    def _secure(self, place: Place) -> None:
        if place.tls is None:
            return
        try:
            if isinstance(plain := self._timed(), ssl.SSLSocket):  # The proxy speaks TLS too.
                from urllib3.util.ssltransport import SSLTransport

                self._socket = cast(socket.socket, SSLTransport(plain, place.tls, place.host))
            else:
                self._socket = place.tls.wrap_socket(plain, server_hostname=place.host)
        except TimeoutError:
            raise
        except OSError as error:
            raise NoReply("ConnectError") from error

    def _timed(self, most_s: float = _LONGEST_WAIT_S) -> socket.socket:
        assert self._socket is not None
        self._socket.settimeout(min(self._left_s(), most_s))
        return self._socket

    def _left_s(self) -> float:
        if (left_s := self._end - time.monotonic()) <= 0:
            raise TimeoutError
        return min(left_s, _LONGEST_WAIT_S)
