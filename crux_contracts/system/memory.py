"""The memory that the running engines hold: that of each one's whole process tree."""

import os
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakSet

from crux_contracts.system.gpu import gpu_room, gpu_usage, nvidia_gpus
from crux_contracts.system.process import Child

if TYPE_CHECKING:
    from psutil import Process

_POLL_S = 0.02
_GPU_POLL_S = 0.25
_USABLE_SHARE = 0.9
_FULL_SHARE = 0.85

_engines: WeakSet[Child] = WeakSet()
_engines_lock = threading.Lock()


def follow(engine: Child) -> None:
    with _engines_lock:
        _engines.add(engine)


def engine_processes() -> list["Process"]:
    with _engines_lock:
        children = list(_engines)
    return [process for child in children for process in child.processes()]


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


def fills_gpu(held: int | None) -> bool:
    """Whether engines that hold this much have taken about all that there was, as vLLM does for its cache."""
    totals = [gpu.total_bytes for gpu in nvidia_gpus(os.environ) if gpu.total_bytes] if held else []
    return bool(held and totals) and gpu_room(os.environ) < (1 - _FULL_SHARE) * min(totals) < (held or 0)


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
