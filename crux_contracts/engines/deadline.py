"""A limit on a whole request. Those of httpcore are on each read, so a server that drips never meets them."""

import itertools
import ssl
import time
from contextlib import suppress
from typing import Any

import httpcore

from crux_contracts.engines.idleness import LOOK_S, Idleness

_WRITE_BYTES = 1 << 16
_LONGEST_WAIT_S = 2_000_000
"""A socket takes no more than 2^31 milliseconds."""


class Deadline(httpcore.SyncBackend):
    """httpcore's sockets, on which each call gets the time that is left.

    With `idleness`, the time is also up when that finds the server stuck.
    """

    def __init__(self, seconds: float, idleness: Idleness | None) -> None:
        self.idleness = idleness
        self._end = time.monotonic() + seconds

    def left_s(self) -> float:
        if (left_s := self._end - time.monotonic()) <= 0:
            raise httpcore.TimeoutException
        return min(left_s, _LONGEST_WAIT_S)

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        return _Stream(super().connect_tcp(host, port, self.left_s()), self)


class _Stream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream, deadline: Deadline) -> None:
        self._stream = stream
        self._deadline = deadline
        self._unsent = bytearray()

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            with suppress(httpcore.WriteError):  # A server that refuses a request early says why.
                self._send()
        if (idleness := self._deadline.idleness) is None:
            return self._stream.read(max_bytes, self._deadline.left_s())
        for looks in itertools.count(1):
            try:
                piece = self._stream.read(max_bytes, min(self._deadline.left_s(), LOOK_S))
                break
            except httpcore.ReadTimeout:
                if idleness.is_stuck(looks):
                    raise
        idleness.note_reply()
        return piece

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """A short request goes in one piece, when its reply is waited for."""
        self._unsent += buffer
        if len(self._unsent) >= _WRITE_BYTES:
            self._send()

    def _send(self) -> None:
        whole, self._unsent = self._unsent, bytearray()
        for at in range(0, len(whole), _WRITE_BYTES):  # A server may take a long request slowly.
            self._stream.write(bytes(whole[at : at + _WRITE_BYTES]), self._deadline.left_s())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        secured = self._stream.start_tls(ssl_context, server_hostname, self._deadline.left_s())
        return _Stream(secured, self._deadline)

    def close(self) -> None:
        self._stream.close()
