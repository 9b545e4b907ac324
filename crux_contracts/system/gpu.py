"""What the GPU driver says, and how to keep a process from seeing any GPU."""

import contextlib
import os
import platform
import re
import shutil
import sys
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, Self

from crux_contracts.system.process import CannotStart, run

HIDING = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "HIP_VISIBLE_DEVICES": "-1",
    "ROCR_VISIBLE_DEVICES": "-1",
    "GGML_VK_VISIBLE_DEVICES": "",
    "VK_DRIVER_FILES": os.devnull,
    "VK_ICD_FILENAMES": os.devnull,
    "ONEAPI_DEVICE_SELECTOR": "*:cpu",
}
CAN_HIDE = sys.platform != "darwin"
"""No variable hides a Metal device."""

GpuBackend = Literal["cuda", "rocm", "metal"]

_POLL_S = 0.25
_PROCESSES = "--query-compute-apps=pid,used_memory"
_MIB = re.compile(r"\s*([0-9]+)(?: MiB)?\s*")
_ROCM_DEVICE = Path("/dev/kfd")
_IDLE_BYTES = 640 << 20
"""The driver keeps up to about this much of an empty GPU for itself."""


class Gpu(NamedTuple):
    """One that shares the machine's memory has no `total_bytes`."""

    name: str
    total_bytes: int | None


class Listed(NamedTuple):
    """The driver lists a process. Some drivers give no figure for it."""

    held_bytes: int | None


def nvidia_gpus(environ: Mapping[str, str]) -> list[Gpu]:
    """Those in sight, the default one first."""
    lines = _query("--query-gpu=name,memory.total,index,uuid", environ)
    rows = [[field.strip() for field in line.rsplit(",", 3)] for line in lines if line.count(",") >= 3]
    if (visible := environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        rows = [
            row
            for wanted in map(str.strip, visible.split(","))
            for row in rows
            if wanted == row[2] or (wanted.startswith(("GPU-", "MIG-")) and row[3].startswith(wanted))
        ]
    return [Gpu(name, _bytes(total) or None) for name, total, *_ in rows]


def gpu_backend(environ: Mapping[str, str]) -> GpuBackend | None:
    """The kind of GPU that a program with this environment can use, if there is one."""
    if nvidia_gpus(environ):
        return "cuda"
    is_hidden = any(
        environ.get(name) in ("", "-1") for name in ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
    )
    if _ROCM_DEVICE.exists() and not is_hidden:
        return "rocm"
    return "metal" if (sys.platform, platform.machine()) == ("darwin", "arm64") else None


def may_be_in_use_unseen(environ: Mapping[str, str]) -> bool:
    """Whether a process that the driver does not list may be on a GPU all the same.

    In a container the driver gives the host's process ids, under WSL none, and other makers' are not asked.
    """
    if (backend := gpu_backend(environ)) != "cuda":
        return backend is not None
    totals = [gpu.total_bytes or 0 for gpu in nvidia_gpus(environ)]
    is_idle = all(totals) and gpu_room(environ) >= min(totals) - _IDLE_BYTES
    return not is_idle or bool(_query(_PROCESSES, environ))


def gpu_holder(group: int, environ: Mapping[str, str]) -> Listed | None:
    """What the NVIDIA driver lists for the processes of this group, if it lists any."""
    held = []
    for pid, memory in _listed(environ):
        with contextlib.suppress(OverflowError, OSError):
            held += [memory] if os.getpgid(pid) == group else []
    return Listed(None if None in held else sum(filter(None, held))) if held else None


def gpu_usage(environ: Mapping[str, str]) -> dict[int, int]:
    """The bytes that each process holds, on all GPUs together."""
    usage: dict[int, int] = {}
    for pid, memory in _listed(environ):
        if memory is not None:
            usage[pid] = usage.get(pid, 0) + memory
    return usage


def gpu_room(environ: Mapping[str, str]) -> int:
    """The free bytes of the fullest GPU."""
    return min((_bytes(line) or 0 for line in _query("--query-gpu=memory.free", environ)), default=0)


def _listed(environ: Mapping[str, str]) -> list[tuple[int, int | None]]:
    rows = (line.partition(",") for line in _query(_PROCESSES, environ))
    return [(int(pid), _bytes(memory)) for pid, _, memory in rows if pid.strip().isdecimal()]


def _bytes(field: str) -> int | None:
    found = _MIB.fullmatch(field)
    return int(found[1]) << 20 if found else None


@cache
def _driver_program(search_path: str) -> str | None:
    return shutil.which("nvidia-smi", path=search_path)


def _query(query: str, environ: Mapping[str, str]) -> list[str]:
    program = _driver_program(environ.get("PATH", os.defpath))
    if program is None:
        return []
    try:
        listing = run([program, query, "--format=csv,noheader"], cwd=Path("/"), env=environ, timeout_s=30)
    except CannotStart:
        return []
    return listing.stdout.decode(errors="replace").splitlines() if listing.status == 0 else []


class GpuWatch:
    """Asks the driver about a process group for as long as a block lasts. `seen` is the most that it held."""

    def __init__(self, group: int, environ: Mapping[str, str]) -> None:
        self.seen: Listed | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._poll, args=(group, environ), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def _poll(self, group: int, environ: Mapping[str, str]) -> None:
        while True:
            seen = filter(None, (self.seen, gpu_holder(group, environ)))
            self.seen = max(seen, key=lambda one: one.held_bytes or 0, default=None)
            if self._over.wait(_POLL_S):
                return
