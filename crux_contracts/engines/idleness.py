"""Tells a server of ours that is stuck from one that is slow: the slow one uses CPU time."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crux_contracts.system.network import asks_another, may_work_unseen

if TYPE_CHECKING:
    from psutil import Process

LOOK_S = 1.0
"""A request that has had no byte for this long has the server looked at."""

_IDLE_LOOKS = 10
_FEWEST_LOOKS = 2
_IDLE_SHARE = 0.015
"""Of one core. An event loop that only ticks uses less, and CPU time comes in steps of 0.01 s."""


class Idleness:
    """Looks are counted, and not seconds, so a pause of the whole machine is not held against the server.

    `cpu_s` gives its CPU time, or None where that does not show whether it works.
    """

    def __init__(self, cpu_s: Callable[[], float | None]) -> None:
        self.counts = False
        """Only once its model has answered. While that loads, it may wait for a disk or a driver."""
        self._cpu_s = cpu_s
        self._lock = threading.Lock()
        self._looked_at = -math.inf
        self._used_s: float | None = None
        self._idle_looks = 0

    def note_reply(self) -> None:
        with self._lock:
            self._used_s, self._idle_looks = None, 0

    def is_stuck(self, looks: int) -> bool:
        """For a request that has waited that many looks. One that follows a hang need not wait it anew."""
        with self._lock:
            if self.counts and time.monotonic() - self._looked_at >= 0.9 * LOOK_S:  # Threads share a look.
                self._look()
            return self.counts and looks >= _FEWEST_LOOKS and self._idle_looks >= _IDLE_LOOKS

    def _look(self) -> None:
        """The sum falls when a process ends, which is a sign of life too."""
        self._looked_at, before, now = time.monotonic(), self._used_s, self._cpu_s()
        is_idle = before is not None and now is not None and abs(now - before) < _IDLE_SHARE * LOOK_S
        self._used_s, self._idle_looks = now, self._idle_looks + 1 if is_idle else 0


def cpu_seconds(processes: Sequence["Process"]) -> float | None:
    """With that of the children which they have waited for, such as compilers."""
    import psutil

    if not processes or may_work_unseen(processes):
        return None
    try:
        if any(map(_is_kept_waiting, processes)) or asks_another(processes):
            return None
        return sum(sum(one.cpu_times()[:4]) for one in processes)
    except psutil.Error:
        return None


def _is_kept_waiting(process: "Process") -> bool:
    """For a core, as under `nice` on a busy machine, or for a disk, as when it was swapped out.

    psutil gives the state of the main thread alone.
    """
    with suppress(OSError):
        threads = Path(f"/proc/{process.pid}/task").glob("*/stat")
        return any(one.read_bytes().rpartition(b") ")[2].startswith((b"R", b"D")) for one in threads)
    return False
