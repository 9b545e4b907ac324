"""Work in threads that Ctrl-C need not wait for, as it must for those of a `ThreadPoolExecutor`."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_threads(work: Callable[[T], R], items: Sequence[T], at_once: int | None = None) -> list[R]:
    """The results in order. By default every item has a thread, and they all begin at the same moment."""
    count = min(at_once or len(items), len(items))
    futures: list[Future[R]] = [Future() for _ in items]
    waiting: SimpleQueue[tuple[T, Future[R]] | None] = SimpleQueue()
    for entry in (*zip(items, futures, strict=True), *[None] * count):
        waiting.put(entry)
    all_ready = threading.Barrier(count or 1)

    def serve() -> None:
        all_ready.wait()
        for item, future in iter(waiting.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(item))
                except BaseException as error:
                    future.set_exception(error)

    for _ in range(count):
        threading.Thread(target=serve, daemon=True).start()
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
