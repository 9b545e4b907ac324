"""What the GPU driver says, and how to keep a process from seeing any GPU."""

import contextlib
import os
import re
import shutil
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Self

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

_POLL_S = 0.25
_PROCESSES = "--query-compute-apps=pid,used_memory"


def gpu_holder(group: int, environ: Mapping[str, str]) -> str | None:
    """How the NVIDIA driver lists a process of this group, if it does."""
    for line in _query(_PROCESSES, environ):
        pid, _, memory = line.partition(",")
        with contextlib.suppress(ValueError, OverflowError, OSError):
            if os.getpgid(int(pid)) == group:
                return f"nvidia-smi lists the process with {memory.strip()}"
    return None


def gpu_usage(environ: Mapping[str, str]) -> dict[int, int]:
    """The bytes that each process holds, on all GPUs together."""
    usage: dict[int, int] = {}
    for line in _query(_PROCESSES, environ):
        if found := re.fullmatch(r"\s*([0-9]+), *([0-9]+) MiB\s*", line):
            usage[int(found[1])] = usage.get(int(found[1]), 0) + (int(found[2]) << 20)
    return usage


def gpu_room(environ: Mapping[str, str]) -> int:
    """The free bytes of the fullest GPU."""
    free = [re.fullmatch(r"\s*([0-9]+) MiB\s*", line) for line in _query("--query-gpu=memory.free", environ)]
    return min((int(found[1]) << 20 if found else 0 for found in free), default=0)


def _query(query: str, environ: Mapping[str, str]) -> list[str]:
    program = shutil.which("nvidia-smi", path=environ.get("PATH", os.defpath))
    if program is None:
        return []
    try:
        listing = run([program, query, "--format=csv,noheader"], cwd=Path("/"), env=environ, timeout_s=10)
    except CannotStart:
        return []
    return listing.stdout.decode(errors="replace").splitlines()


class GpuWatch:
    """Asks the driver about a process group for as long as a block lasts, until it is first `seen`."""

    def __init__(self, group: int, environ: Mapping[str, str]) -> None:
        self.seen: str | None = None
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
            self.seen = gpu_holder(group, environ)
            if self.seen or self._over.wait(_POLL_S):
                return
