"""Writing evidence: inventories, blobs, and receipts that are only ever appended."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from crux_contracts.documents.document import Malformed
from crux_contracts.documents.text import decode
from crux_contracts.errors import CannotJudge
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.receipt import Receipt
from crux_contracts.project import paths
from crux_contracts.system.atomic import DRAFT, CannotWrite, write_atomic, write_fully
from crux_contracts.system.locks import folder_lock

_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Store:
    """One version's evidence, in the project at `root` or else in the folder `outside`.

    Runs take turns to append, and each then reads what the others wrote, so no attempt is numbered twice.
    """

    def __init__(self, root: Path, outside: Path | None, version: str, shard: str | None = None) -> None:
        self._top = (outside or root).resolve()
        self._hosts = self._top / ("hosts" if outside else paths.HOSTS)
        self.folder = (self._top if outside else self._top / paths.RECEIPTS) / version
        self._suffix = f".{shard}.jsonl" if shard else ".jsonl"
        self._read_to: dict[Path, tuple[int, int]] = {}
        self._last_attempt: dict[str, int] = {}
        if self.folder.name != version or version.startswith("."):
            raise CannotJudge(
                f"the version `{version}` cannot name a folder", "Declare `subject.version` in crux.yaml."
            )

    def write_inventory(self, inventory: Inventory) -> None:
        content = inventory.model_dump_json(indent=2, exclude_defaults=True) + "\n"
        write_atomic(self._inside(self._hosts / f"{inventory.host}.json"), content.encode())

    def write_blobs(self, blobs: Mapping[str, bytes]) -> None:
        for name, content in blobs.items():
            write_atomic(self._inside(self.folder / "blobs" / name), content)

    def repair(self) -> None:
        """Removes what a crash left unfinished."""
        if self.folder.is_dir():
            with self._turn(self.folder):
                self._catch_up()

    def append(self, receipt: Receipt) -> None:
        """On the disk when this returns. Its number is raised if another run has used it meanwhile."""
        file = self._inside(self.folder / f"{receipt.host}{self._suffix}")
        with self._turn(file):
            self._catch_up()
            attempt = max(receipt.attempt, self._last_attempt.get(receipt.cell, 0) + 1)
            line = receipt.model_copy(update={"attempt": attempt}).model_dump_json(exclude_defaults=True)
            if file.exists():
                _append(file, f"{line}\n".encode())
            else:
                write_atomic(file, f"{line}\n".encode())

    @contextmanager
    def _turn(self, about: Path) -> Iterator[None]:
        try:
            self._inside(self.folder).mkdir(parents=True, exist_ok=True)
            with folder_lock(self.folder):
                yield
        except OSError as error:
            raise CannotWrite(about, error) from error

    def _catch_up(self) -> None:
        self.folder.joinpath(DRAFT).unlink(missing_ok=True)
        for file in self.folder.glob("[!.]*.jsonl"):
            if not file.is_file() or not file.resolve().is_relative_to(self._top):
                continue
            status = file.stat()
            inode, start = self._read_to.get(file, (0, 0))
            start = start if inode == status.st_ino and start <= status.st_size else 0
            if start == status.st_size > 0:
                continue
            lines = _whole_lines(file, start)
            for line in lines.splitlines():
                self._count(line)
            if file.exists():
                self._read_to[file] = (file.stat().st_ino, start + len(lines))

    def _count(self, line: bytes) -> None:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            receipt = json.loads(line)
            if type(receipt["attempt"]) is int:
                cell = receipt["cell"]
                self._last_attempt[cell] = max(receipt["attempt"], self._last_attempt.get(cell, 0))

    def _inside(self, path: Path) -> Path:
        if not Path(os.path.realpath(path)).is_relative_to(self._top):
            raise CannotJudge(
                f"{path.relative_to(self._top)} leads outside the project, so nothing is written there",
                "Replace the link with a real folder or file, or use --receipts DIR.",
            )
        return path


def _whole_lines(file: Path, start: int) -> bytes:
    """The file from `start` on, after mending its end so that a line can follow."""
    with file.open("rb") as stream:
        stream.seek(start)
        content = stream.read()
    if start == 0 and content.startswith(_WIDE_MARKS):
        try:
            content = decode(content).encode()
        except Malformed:
            raise CannotJudge(f"{file.name} is damaged UTF-16", "Restore it, or save it as UTF-8.") from None
        write_atomic(file, content)
    last_start = content.rstrip().rfind(b"\n") + 1
    if _is_cut(content[last_start:]):
        content = content[:last_start]
        os.truncate(file, start + last_start)
    if start == 0 and not content.strip():
        file.unlink()
    elif content and not content.endswith(b"\n"):
        _append(file, b"\n")
        content += b"\n"
    return content


def _is_cut(line: bytes) -> bool:
    """The start of a record, or the zeros of a power cut. Other text is left for its author."""
    try:
        json.loads(line)
    except ValueError:
        return line.lstrip().startswith((b"{", b"\0"))
    except RecursionError:
        pass
    return False


def _append(file: Path, content: bytes) -> None:
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
    try:
        size = os.fstat(descriptor).st_size
        try:
            write_fully(descriptor, content)
        except OSError:
            os.ftruncate(descriptor, size)
            raise
    finally:
        os.close(descriptor)
