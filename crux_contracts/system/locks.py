"""Locks that the kernel drops when their holder dies, so none is ever stale."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WORKSPACE_PREFIX = "crux-work-"


class Busy(Exception):
    """The lock was not obtained. The message says why."""


@contextmanager
def folder_lock(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Locks the folder itself, which leaves no file in it. Without `wait`, raises `BlockingIOError`."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def file_lock(path: Path, wait_s: float) -> Iterator[None]:
    """A lock that all users of the machine can take. Raises `Busy`."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=wait_s, mode=0o666, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise Busy(f"{path.name} was still held after {wait_s:g} s") from None
    except OSError as error:
        raise Busy(f"{path.name} cannot be locked: {error.strerror or error}") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def workspace() -> Iterator[Path]:
    """A private temporary folder. Those that killed runs left behind are removed first."""
    temporary = Path(tempfile.gettempdir()).resolve()
    _sweep(temporary)
    # It takes the name that sweeps look for only once it is locked.
    made = Path(tempfile.mkdtemp(prefix="crux-new-", dir=temporary))
    with folder_lock(made):
        folder = made.rename(made.with_name(made.name.replace("crux-new-", _WORKSPACE_PREFIX)))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _sweep(temporary: Path) -> None:
    for folder in temporary.glob(f"{_WORKSPACE_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with folder_lock(folder, wait=False):
                    shutil.rmtree(folder)
