"""Writes that a crash or a full disk cannot leave half done."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crux_contracts.errors import CannotJudge

DRAFT = ".crux-draft"
"""Writers take turns at one draft a folder, so what a killed one leaves is taken over by the next."""


class CannotWrite(CannotJudge):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(
            f"cannot write {path}: {error.strerror or error}",
            "What was written before is intact. Make room or fix the permissions, then run this again.",
        )


def write_atomic(path: Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content`, or what it held before. Folders are made as needed.

    A file that already holds `content` is left alone. Raises `CannotWrite`.
    """
    try:
        old = path.stat() if path.exists() else None
        if old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(content)  # A device or a pipe must not be replaced by a file.
        elif not old or old.st_size != len(content) or path.read_bytes() != content:
            _replace(path, content, old)
    except OSError as error:
        raise CannotWrite(path, error) from error


def write_through_links(path: Path, content: bytes) -> None:
    """For a file that the user named: it may be a link, `/dev/stdout`, or alone writable in its folder."""
    real = Path(os.path.realpath(path))
    is_plain = not path.exists() or (real.is_file() and os.access(real.parent, os.W_OK))
    if (
        is_plain
        and not path.absolute().is_relative_to("/dev")
        and not path.absolute().is_relative_to("/proc")
    ):
        return write_atomic(real if path.is_symlink() else path, content)
    try:
        path.write_bytes(content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CannotWrite(path, error) from error
    return None


def write_fully(descriptor: int, content: bytes) -> None:
    """Returns once `content` is on the disk."""
    rest = memoryview(content)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Makes a new name in `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def exclusive(path: Path) -> Iterator[int]:
    """A descriptor of the file at `path`, made if need be, that no other caller holds at the same time."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if _is_at(path, descriptor):
                yield descriptor
                return
        finally:
            os.close(descriptor)


def _is_at(path: Path, descriptor: int) -> bool:
    """The holder before us may have renamed or removed the file that we waited for."""
    try:
        return os.path.samestat(path.lstat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def _replace(path: Path, content: bytes, old: os.stat_result | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFT)
    with exclusive(draft) as descriptor:
        try:
            os.ftruncate(descriptor, 0)
            write_fully(descriptor, content)
        except BaseException:
            draft.unlink()
            raise
        if old:
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        draft.replace(path)
    sync_folder(path.parent)
