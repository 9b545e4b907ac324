"""Running out of memory at a place of our choosing.

Where compiled code or a new thread finds no memory, the process aborts or hangs, and says nothing of use.
"""

import mmap
import resource
from contextlib import suppress

_MARGIN_BYTES = 32 << 20
_M_ARENA_MAX = -8


def spare_address_space() -> None:
    """glibc sets 64 MiB aside for each thread, which under `ulimit -v` soon leaves none for us."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def require_headroom() -> None:
    """Raises `MemoryError` if the process is close to its limit. The pages are never touched."""
    try:
        mmap.mmap(-1, _MARGIN_BYTES, flags=mmap.MAP_PRIVATE).close()
    except OSError as error:
        raise MemoryError from error
