"""A limit on a whole request. Those of httpx are on each read, so a server that drips never meets them."""

import os
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

_TICK_S = 0.25


class Deadline:
    """Shuts the request's connection soon after it `has_passed`. Give httpx `trace` as that extension."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self._descriptor: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            _WATCH.forget(self._descriptor)
            os.close(self._descriptor)

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def trace(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            # A copy, since TLS takes the socket itself over.
            self._descriptor = os.dup(details["return_value"].get_extra_info("socket").fileno())
            _WATCH.add(self._descriptor, self._end)


class _Watch:
    """One thread for all open connections. A timer for each would cost a fifth as much as the request."""

    def __init__(self) -> None:
        self._ends: dict[int, float] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def add(self, descriptor: int, end: float) -> None:
        with self._lock:
            self._ends[descriptor] = end
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def forget(self, descriptor: int) -> None:
        with self._lock:
            self._ends.pop(descriptor, None)

    def _run(self) -> None:
        while True:
            time.sleep(_TICK_S)
            with self._lock:
                if not self._ends:
                    self._thread = None
                    return
                for descriptor, end in self._ends.items():
                    if end <= time.monotonic():
                        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
                            connection.shutdown(socket.SHUT_RDWR)


_WATCH = _Watch()
