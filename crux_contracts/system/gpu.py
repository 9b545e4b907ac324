"""What the GPU driver says, and how to keep a process from seeing any GPU."""

import contextlib
import os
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


def gpu_holder(group: int, environ: Mapping[str, str]) -> str | None:
    """How the NVIDIA driver lists a process of this group, if it does."""
    program = shutil.which("nvidia-smi", path=environ.get("PATH", os.defpath))
    if program is None:
        return None
    query = [program, "--query-compute-apps=pid,used_memory", "--format=csv,noheader"]
    try:
        listing = run(query, cwd=Path("/"), env=environ, timeout_s=10)
    except CannotStart:
        return None
    for line in listing.stdout.decode(errors="replace").splitlines():
        pid, _, memory = line.partition(",")
        with contextlib.suppress(ValueError, OverflowError, OSError):
            if os.getpgid(int(pid)) == group:
                return f"nvidia-smi lists the process with {memory.strip()}"
    return None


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
