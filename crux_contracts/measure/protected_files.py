"""The files in a scratch folder that a job was not asked to change, and what happened to them."""

import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crux_contracts.digest import digest_file
from crux_contracts.documents.model_layout import whole_model
from crux_contracts.model.job_check import NEIGHBOUR, Change, Role

_EMPTY_GGUF = b"GGUF" + struct.pack("<IQQ", 3, 0, 0) + bytes(8)


class _State(NamedTuple):
    """Times are left out: a write through a memory map may not move them."""

    mode: int
    digest: str | None


class ProtectedFiles:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._files: dict[Path, tuple[Role, _State | None]] = {}
        self._model: Path | None = None

    def add(self, files: Iterable[Path], role: Role) -> None:
        self._files |= {file: (role, _state(file)) for file in files if file not in self._files}

    def add_model(self, model: Path) -> None:
        """A side file that appears later counts too, since engines read it with the weights."""
        self._model = model
        self.add(whole_model(model), "input")

    def add_neighbour(self, folder: Path, suffix: str = ".txt") -> None:
        """Puts a file there, as a user might have."""
        if (file := folder / f"{NEIGHBOUR}{suffix}") in self._files:
            return
        with suppress(PermissionError):
            folder.mkdir(parents=True, exist_ok=True)
            file.write_bytes(_EMPTY_GGUF if suffix == ".gguf" else b"A file of the user's.\n")
            self.add([file], "neighbour")

    def changes(self, verb: str) -> Iterator[Change]:
        """Since the last call."""
        with suppress(OSError):
            for file in whole_model(self._model) if self._model else ():
                self._files.setdefault(file, ("input", None))
        for file, (role, before) in self._files.items():
            if (now := _state(file)) != before:
                self._files[file] = role, now
                name = file.relative_to(self._scratch).as_posix()
                yield Change(verb=verb, file=name, role=role, how=_how(before, now))


def _state(file: Path) -> _State | None:
    try:
        mode = file.lstat().st_mode
    except OSError:
        return None
    with suppress(OSError):
        if file.is_file():
            return _State(mode, digest_file(file))
    return _State(mode, None)


def _how(before: _State | None, now: _State | None) -> str:
    if before is None or now is None:
        return "deleted" if before else "added"
    if stat.S_IFMT(before.mode) != stat.S_IFMT(now.mode):
        return "replaced"
    return "changed" if before.digest != now.digest else "changed the permissions of"
