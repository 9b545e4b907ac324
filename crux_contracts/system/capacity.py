"""The cores and the memory that this process may use. In a container, psutil gives those of the machine."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# In cgroup v2 and v1: the limit, the use, and the part of the use that the kernel takes back at once.
_OF_MEMORY = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def usable_cores() -> int:
    counts = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No limit is `max` in v2, and -1 in v1.
                quota, period = (int(word) for name in names for word in _words(group / name))
                counts += [quota // period] if quota > 0 else []
    return max(min(counts), 1)


def available_bytes() -> int:
    import psutil

    amounts = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        for limit, use, idle in _OF_MEMORY:
            with suppress(OSError, ValueError):
                [most], [used], parts = (_words(group / name) for name in (limit, use, "memory.stat"))
                amounts.append(int(most) - int(used) + int(parts[parts.index(idle) + 1]))
    return max(min(amounts), 0)


def _groups(controller: str) -> Iterator[Path]:
    """Ours and those above it, since each may set a limit."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_GROUPS / controllers / one for one in (own, *own.parents))


def _words(file: Path) -> list[str]:
    return file.read_text().split()
