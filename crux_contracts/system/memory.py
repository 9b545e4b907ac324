"""The memory that the running engines hold: that of each one's whole process tree."""

import os
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakSet

from crux_contracts.system.gpu import gpu_room, gpu_usage
from crux_contracts.system.process import Child

if TYPE_CHECKING:
    from psutil import Process

_POLL_S = 0.02
_GPU_POLL_S = 0.25
_USABLE_SHARE = 0.9

_engines: WeakSet[Child] = WeakSet()
_engines_lock = threading.Lock()


def follow(engine: Child) -> None:
    with _engines_lock:
        _engines.add(engine)


def engine_processes() -> list["Process"]:
    """Each engine, its descendants, and those that it left behind in its session."""
    import psutil

    with _engines_lock:
        leaders = {child.group for child in _engines if not child.ended}
    found = set()
    for pid in psutil.pids() if leaders else ():
        with suppress(psutil.Error, OSError):
            if os.getsid(pid) in leaders:
                found.add(process := psutil.Process(pid))
                found.update(process.children(recursive=True) if pid in leaders else ())
    return list(found)


def resident_bytes(processes: Collection["Process"]) -> int:
    import psutil

    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def gpu_bytes(processes: Collection["Process"]) -> int | None:
    """None unless the driver gives a figure for one of them."""
    usage = gpu_usage(os.environ)
    held = [usage[process.pid] for process in processes if process.pid in usage]
    return sum(held) if held else None


def listens(processes: Collection["Process"]) -> bool:
    """A command such as `docker run` only stands for the server, and its memory says nothing."""
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            if any(one.status == psutil.CONN_LISTEN for one in process.net_connections("tcp")):
                return True
    return False


def fits_twice(*, on_gpu: bool) -> bool:
    """Whether a second engine like the running one would fit. Where a GPU's room is not known, it does not.

    An engine that finds the GPU full may quietly run on the CPU, and would then make any rival look fast.
    """
    import psutil

    if not (processes := engine_processes()):
        return True
    resident, held, ram = resident_bytes(processes), gpu_bytes(processes), psutil.virtual_memory()
    if resident > _USABLE_SHARE * min(ram.available, ram.total / 2):
        return False
    return not on_gpu if held is None else held <= _USABLE_SHARE * gpu_room(os.environ)


class PeakWatch:
    """The most that the engines held while a block lasted, in bytes."""

    def __init__(self) -> None:
        self.resident = 0
        self.gpu: int | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def _poll(self) -> None:
        known: list[Process] = []
        gpu_due, is_last = 0.0, False
        while not is_last:
            is_last = self._over.wait(_POLL_S)
            processes = engine_processes()
            # Between fork and exec, a child shows all of its parent's memory as its own.
            settled = [process for process in processes if process in known]
            self.resident = max(self.resident, resident_bytes(settled), *map(_high_water, processes))
            known = processes
            if processes and (is_last or time.monotonic() >= gpu_due):
                if (held := gpu_bytes(processes)) is not None:
                    self.gpu = max(self.gpu or 0, held)
                gpu_due = time.monotonic() + _GPU_POLL_S


def _high_water(process: "Process") -> int:
    """Linux remembers a spike that fell between two polls. psutil does not give that figure."""
    with suppress(OSError, IndexError, ValueError):
        return int(Path(f"/proc/{process.pid}/status").read_bytes().split(b"VmHWM:")[1].split()[0]) << 10
    return 0
