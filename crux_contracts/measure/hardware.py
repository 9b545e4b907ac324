"""The hardware of this machine, as far as a cell's outcome or the memory rule depends on it."""

import os
import platform

from crux_contracts.model.config import Host
from crux_contracts.model.inventory import Hardware
from crux_contracts.system.gpu import nvidia_gpus


def measure_hardware(host: Host) -> Hardware:
    gpus = nvidia_gpus(os.environ) if host.backend not in ("cpu", "metal", "rocm") else []
    name, memory = gpus[0] if gpus else (None, None)
    return Hardware(isa=platform.machine(), gpu=name, gpu_memory_bytes=memory)
