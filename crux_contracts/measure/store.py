"""Writing evidence: inventories, blobs, and receipts that are only ever appended."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Any

from crux_contracts.digest import digest_bytes
from crux_contracts.documents.document import Malformed
from crux_contracts.documents.text import decode
from crux_contracts.errors import CannotJudge
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.receipt import Job, Receipt
from crux_contracts.project import paths
from crux_contracts.project.blobs import durable
from crux_contracts.project.project import Project
from crux_contracts.project.receipt_file import read_line
from crux_contracts.system.atomic import DRAFT, CannotWrite, write_atomic, write_fully
from crux_contracts.system.git import GitError, Repository
from crux_contracts.system.locks import folder_lock

_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")
_FULL_BYTES = 32 << 20
"""A file ends here, well below what hosting sites refuse. The next one has a new stamp."""

Divide = Callable[[Sequence[bytes]], tuple[list[bytes], list[bytes]]]
"""From a file's lines to those that stay and those that go."""


class Store:
    """One version's evidence, in the project at `root` or else in the folder `outside`.

    Runs take turns to append, and each then reads what the others wrote, so no attempt is numbered twice.
    With `stamped`, a run writes only files of its own, so that no two branches change the same one.
    """

    def __init__(
        self,
        root: Path,
        outside: Path | None,
        version: str,
        shard: str | None = None,
        *,
        stamped: bool = False,
    ) -> None:
        self._top = (outside or root).resolve()
        self._hosts = self._top / ("hosts" if outside else paths.HOSTS)
        self.folder = (self._top if outside else self._top / paths.RECEIPTS) / version
        self._shard = f".{shard}" if shard else ""
        self._stamp = _new_stamp() if stamped else ""
        self._read_to: dict[Path, tuple[int, int]] = {}
        self._last_attempt: dict[str, int] = {}
        self._failures: set[tuple[object, ...]] = set()
        if self.folder.name != version or version.startswith("."):
            raise CannotJudge(
                f"the version `{version}` cannot name a folder", "Declare `subject.version` in crux.yaml."
            )

    def write_inventory(self, inventory: Inventory, in_force: Sequence[str] = ()) -> None:
        """`in_force` are the paths of the host's inventories so far."""
        name = f"{inventory.host}{self._stamp}.json"
        others = sorted({path.rpartition("/")[2] for path in in_force} - {name})
        content = inventory.but(replaces=others).model_dump_json(indent=2, exclude_defaults=True) + "\n"
        write_atomic(self._inside(self._hosts / name), content.encode())

    def write_blobs(self, blobs: Mapping[str, bytes]) -> None:
        for name, content in blobs.items():
            write_atomic(self._inside(self.folder / paths.BLOBS / name), content)

    def repair(self) -> None:
        """Removes what a crash left unfinished."""
        if self.folder.is_dir():
            with self._turn(self.folder):
                self._catch_up()

    def append(self, receipt: Receipt) -> None:
        """On the disk when this returns. Its number is raised if another run has used it meanwhile.

        An attempt that did not pass is written twice, so that the loss of either file cannot undo it.
        """
        file = self._file(receipt.host)
        with self._turn(file):
            self._catch_up()
            attempt = max(receipt.attempt, self._last_attempt.get(receipt.cell, 0) + 1)
            self._add(file, receipt := receipt.but(attempt=attempt))
            if receipt.verdict != "GREEN":
                self._add(self._inside(file.with_suffix(paths.COPIES)), receipt)

    def restore(self, receipt: Receipt) -> None:
        """Puts a failed attempt back as it was, unless another run has."""
        file = self._file(receipt.host)
        with self._turn(file):
            self._catch_up()
            if _mark(receipt.model_dump()) not in self._failures:
                self._add(file, receipt)

    def set_aside(self, path: str, divide: Divide) -> str | None:
        """Moves lines of a file of receipts to a blob, and gives that blob's path if there were any."""
        file = self._inside(self._top / path)
        with self._turn(file):
            content = file.read_bytes() if file.is_file() else b""
            kept, broken = ([], []) if content.startswith(_WIDE_MARKS) else divide(content.split(b"\n"))
            if not broken:
                return None
            text = durable(b"\n".join(broken))
            blob = self._inside(file.parent / paths.BLOBS / digest_bytes(text))
            write_atomic(blob, text)
            if rest := b"".join(line + b"\n" for line in kept if line.strip()):
                write_atomic(file, rest)
            else:
                file.unlink()
            self._read_to, self._last_attempt, self._failures = {}, {}, set()
            return blob.relative_to(self._top).as_posix()

    def _add(self, file: Path, receipt: Receipt) -> None:
        """After `_catch_up`, in the same turn. The next one need not read the line back."""
        line = f"{receipt.model_dump_json(exclude_defaults=True)}\n".encode()
        (_append if file.exists() else write_atomic)(file, line)
        status = file.stat()
        self._read_to[file] = (status.st_ino, status.st_size)
        if file.suffix == ".jsonl":
            self._note(receipt.model_dump(exclude={"observations"}))

    def _file(self, host: str) -> Path:
        file = self.folder / f"{host}{self._shard}{self._stamp}.jsonl"
        if self._read_to.get(file, (0, 0))[1] > _FULL_BYTES:
            self._stamp = _new_stamp()
            return self._file(host)
        return self._inside(file)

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
        for file in self.folder.iterdir():
            if file.suffix not in (".jsonl", paths.COPIES) or file.name.startswith(".") or not file.is_file():
                continue
            status = file.stat()
            inode, start = self._read_to.get(file, (0, 0))
            start = start if inode == status.st_ino and start <= status.st_size else 0
            if start == status.st_size > 0 or not file.resolve().is_relative_to(self._top):
                continue
            lines = _whole_lines(file, start)
            for line in BytesIO(lines) if file.suffix == ".jsonl" else ():
                self._count(line)
            if file.exists():
                self._read_to[file] = (file.stat().st_ino, start + len(lines))

    def _count(self, line: bytes) -> None:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            self._note(json.loads(line))

    def _note(self, receipt: Mapping[str, Any]) -> None:
        if type(receipt["attempt"]) is int:
            cell = receipt["cell"]
            self._last_attempt[cell] = max(receipt["attempt"], self._last_attempt.get(cell, 0))
        if receipt["verdict"] != "GREEN":
            self._failures.add(_mark(receipt))

    def _inside(self, path: Path) -> Path:
        if not Path(os.path.realpath(path)).is_relative_to(self._top):
            raise CannotJudge(
                f"{path.relative_to(self._top)} leads outside the project, so nothing is written there",
                "Replace the link with a real folder or file, or use --receipts DIR.",
            )
        return path


def needs_stamps(project: Project, root: Path) -> bool:
    """Whether the project may have branches, here or in the repository that it was copied from."""
    listed = project.evidence.inventories[0].by_host.values()
    if any(paths.STAMP_MARK in path for of_host in listed for path in of_host):
        return True
    try:
        repository = Repository.find(root)
        return repository is not None and repository.commit("HEAD") is not None
    except GitError:
        return True


def _new_stamp() -> str:
    return f"{paths.STAMP_MARK}{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"


def _mark(receipt: Mapping[str, Any]) -> tuple[object, ...]:
    job = (receipt["inputs"].get(name) for name in Job._fields)
    return *(receipt[key] for key in ("cell", "attempt", "version", "host", "measured_at", "verdict")), *job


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
    if (whole := content.rstrip(b"\0")) != content:
        content = whole
        os.truncate(file, start + len(content))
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
    """The start of a record, or the zeros of a power cut. A record with other damage may be a failure."""
    documents, findings = read_line("", line.strip(), 1, is_last=True)
    return not documents and any(finding.rule == "line-cut" for finding in findings)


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
