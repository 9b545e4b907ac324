"""What runs on a fleet's worker. It uses its own checkout, engines and models, and proves their digests."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from crux_contracts import __version__
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.local_host import LocalHost, open_local_host
from crux_contracts.measure.machine import HostScan, Lost, Statement, Task, TaskResult
from crux_contracts.model.config import Config

T = TypeVar("T")

IDLE_S = 3.0
"""After this long with no task the engine is unloaded and the GPU given back, even if the client died."""


class Order(NamedTuple):
    """What all the tasks of one run share. `config` is the client's crux.yaml, as JSON."""

    run: str
    version: str
    config: str


@dataclass(frozen=True)
class Parcel(Generic[T]):
    order: Order
    content: T


class _Desk:
    """The `LocalHost` of the current run, which outlives a task so that servers stay warm."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self._open = ExitStack()
        self._current: tuple[Order, LocalHost] | None = None
        self._idle: threading.Timer | None = None

    def serve(self, order: Order, work: Callable[[LocalHost], T]) -> T | Lost:
        if order.version != __version__:
            return Lost("worker-unfit", f"a worker has crux-contracts {__version__}, not {order.version}")
        with self._busy:
            if self._idle:
                self._idle.cancel()
            try:
                return work(self._local_host(order))
            except CannotJudge as error:
                return Lost("worker-unfit", f"on a worker, {error.message}")
            finally:
                self._idle = threading.Timer(IDLE_S, self._unload)
                self._idle.daemon = True
                self._idle.start()

    def finish(self, order: Order) -> None:
        """Dask calls this on the worker's event loop, which must not wait for a cell in flight."""

        def close() -> None:
            with self._busy:
                if self._current and self._current[0] == order:
                    self._close()

        threading.Thread(target=close, daemon=True).start()

    def _local_host(self, order: Order) -> LocalHost:
        if self._current is None or self._current[0] != order:
            self._close()
            root, config = Path(os.environ.get("CRUX_PROJECT", ".")), Config.model_validate_json(order.config)
            self._current = order, self._open.enter_context(open_local_host(root, config))
        return self._current[1]

    def _close(self) -> None:
        self._current = None
        self._open.close()

    def _unload(self) -> None:
        with self._busy:
            if self._current and self._idle is threading.current_thread():
                self._current[1].unload()


_desk = _Desk()


def scan(parcel: Parcel[str]) -> HostScan | Lost:
    return _desk.serve(parcel.order, lambda local_host: local_host.scan([parcel.content])[parcel.content])


def statement(parcel: Parcel[tuple[str, str | None]]) -> Statement | Lost:
    return _desk.serve(parcel.order, lambda local_host: local_host.statement(*parcel.content))


def forget_samples(parcel: Parcel[tuple[str, Path]]) -> Path | Lost:
    """It gives the path back, since the fleet takes None for a result that has not come yet."""
    host, journal = parcel.content
    return _desk.serve(parcel.order, lambda local_host: local_host.forget_samples(host, journal)) or journal


def do(parcel: Parcel[tuple[Task, bool]]) -> TaskResult | Lost:
    return _desk.serve(parcel.order, lambda local_host: local_host.in_its_round(*parcel.content))


def finish(order: Order) -> None:
    _desk.finish(order)
