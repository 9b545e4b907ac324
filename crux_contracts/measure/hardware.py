"""The hardware of this machine, as far as a cell's outcome or the memory rule depends on it."""

import os
import platform
from pathlib import Path

from crux_contracts.model.config import Host
from crux_contracts.model.inventory import Hardware
from crux_contracts.system.process import CannotStart, run

_QUERY = ["nvidia-smi", "--query-gpu=name,memory.total,index,uuid", "--format=csv,noheader,nounits"]


def measure_hardware(host: Host) -> Hardware:
    gpus = _nvidia_gpus() if host.backend not in ("cpu", "metal", "rocm") else []
    if not gpus:
        return Hardware(isa=platform.machine())
    name, mebibytes, *_ = gpus[0]
    # A GPU that shares the machine's memory reports `[N/A]`.
    memory = int(mebibytes) << 20 if mebibytes.isdecimal() else None
    return Hardware(isa=platform.machine(), gpu=name, gpu_memory_bytes=memory or None)


def _nvidia_gpus() -> list[list[str]]:
    """The rows of `_QUERY` for the GPUs in sight, the default one first."""
    try:
        listing = run(_QUERY, cwd=Path("/"), env=os.environ, timeout_s=30)
    except CannotStart:
        return []
    lines = listing.stdout.decode(errors="replace").splitlines() if listing.status == 0 else []
    rows = [[field.strip() for field in line.rsplit(",", 3)] for line in lines if line.count(",") >= 3]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return rows
    return [
        row
        for wanted in map(str.strip, visible.split(","))
        for row in rows
        if wanted == row[2] or (wanted.startswith("GPU-") and row[3].startswith(wanted))
    ]
