"""What is costly to work out and safe to lose, kept in the user's cache folder."""

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from crux_contracts.digest import digest_data, digest_file
from crux_contracts.system.atomic import CannotWrite, write_atomic

SETTLED_AFTER_S = 2.0
"""A file changed more recently may change again within one tick of a coarse clock, unseen."""

_WORTH_CACHING_BYTES = 1 << 20

Stamp = tuple[int, int, int, int]


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does: the change time cannot be set back, as `cp -p` sets the other."""
    status = path.stat()
    return (status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)


def cache_file(*parts: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - never raises
    return Path(os.environ.get("CRUX_CACHE") or Path(home, "crux-contracts"), *parts).absolute()


def keep(path: Path, content: bytes) -> None:
    with suppress(CannotWrite):
        write_atomic(path, content)


def recall(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def about_files(kind: str, files: Sequence[Path], work_out: Callable[[], str]) -> str:
    """The result of `work_out`, remembered for as long as `files` stay as they are."""
    stamps = [stamp(file) for file in files]
    if sum(size for size, *_ in stamps) < _WORTH_CACHING_BYTES:
        return work_out()
    entry = cache_file(kind, digest_data([str(file.resolve()) for file in files]))
    with suppress(ValueError, TypeError):
        seal, known = json.loads(recall(entry) or b"")
        if seal == digest_data([stamps, known]):
            return str(known)
    settled = all(time.time() - changed / 1e9 >= SETTLED_AFTER_S for *_, changed in stamps)
    result = work_out()
    if settled and stamps == [stamp(file) for file in files]:
        keep(entry, json.dumps([digest_data([stamps, result]), result]).encode())
    return result


def cached_digest(file: Path) -> str:
    return about_files("digests", [file], lambda: digest_file(file))
