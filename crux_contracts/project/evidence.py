"""What `measure` wrote: host inventories, receipts, and the blobs beside them.

Today's release is read whole. An earlier one is searched for today's binaries, and is read only if it
names one, so neither memory nor much time grows with history.
"""

import heapq
import posixpath
import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Finding
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.parse import Loaded
from crux_contracts.project import paths
from crux_contracts.project.blobs import as_digested
from crux_contracts.project.files import Files
from crux_contracts.project.inventories import Inventories
from crux_contracts.project.receipt_file import Attempt, LineTest, ReceiptFile
from crux_contracts.project.streams import openers, walk

ByCell = dict[str, list[Attempt]]
See = Callable[[Sequence[Attempt]], None]
"""Is shown attempts while their receipts are at hand."""

_CELL = re.compile(rb'"cell": ?"([^"\\]*)"')


class Release(NamedTuple):
    """One version's evidence in one folder.

    `copies` are those of its failed attempts. `related` are the files that may hold attempts of today's
    binaries at other versions.
    """

    attempts: ByCell
    files: list[ReceiptFile]
    copies: list[Attempt]
    related: dict[str, None]


class ReceiptFolder:
    """A folder of receipts. Its files may lie at any depth, as downloaded CI artifacts do."""

    def __init__(self, files: Files, folder: str) -> None:
        self.files = files
        self.folder = folder
        self.receipt_files: list[str] = []
        self.copy_files: list[str] = []
        self.inventories: list[str] = []
        self.strays: list[str] = []
        self._releases: dict[str, Release] = {}
        for path in walk(files.tree, folder, without=paths.BLOBS):
            *_, parent, name = f"/{path}".split("/")
            if name.startswith("."):
                continue
            if name.lower().endswith(".jsonl"):
                self.receipt_files.append(path)
            elif name.endswith(paths.COPIES):
                self.copy_files.append(path)
            elif parent == "hosts" and not folder:
                self.inventories.append(path)
            else:
                self.strays.append(path)

    def opened(self, listed: Sequence[str]) -> Iterator[ReceiptFile]:
        """A damaged copy is no finding, since it only ever stands in for a lost receipt."""
        for path, opener in openers(self.files.tree, listed):
            yield ReceiptFile(path, opener, [] if path.endswith(paths.COPIES) else self.files.findings)

    def release(self, version: str, binaries: Sequence[bytes], see: See | None, *, whole: bool) -> Release:
        if version in self._releases:
            return self._releases[version]
        release = self._releases[version] = Release({}, [], [], {})
        for file in self.opened([*self.receipt_files, *self.copy_files]):
            is_copy, wanted = file.path.endswith(paths.COPIES), None
            if _is_of_another(file, version):
                if is_related := file.holds_any(binaries):
                    release.related[file.path] = None
                if is_copy or not (is_related or whole):
                    continue
                wanted = None if whole else partial(_holds_any, [f'"{version}"'.encode()])
            elif not is_copy:
                release.files.append(file)
            _take(file, wanted, version, release, see)
        for attempts in release.attempts.values():
            if len(attempts) > 1:
                attempts.sort(key=attrgetter("number", "measured_at"))
        return release

    def every_attempt(self, wanted: LineTest | None, versions: int | None = None) -> Iterator[Attempt]:
        def quietly(listed: Sequence[str]) -> Iterator[ReceiptFile]:
            return (ReceiptFile(path, opener, []) for path, opener in openers(self.files.tree, listed))

        listed = self.receipt_files
        if versions:
            firsts = [
                (one.measured_at, one.version, file.path) for file in quietly(listed) if (one := file.first)
            ]
            latest = list(dict.fromkeys(version for _, version, _ in sorted(firsts, reverse=True)))[:versions]
            listed = [path for _, version, path in firsts if version in latest]
        for file in quietly(listed):
            yield from file.attempts(wanted)

    @cached_property
    def blob_folders(self) -> list[str]:
        """Every place where a blob may lie."""
        found = (posixpath.dirname(path) for path in walk(self.files.tree, self.folder))
        return [one for one in dict.fromkeys(found) if posixpath.basename(one) == paths.BLOBS]


def _take(
    file: ReceiptFile,
    wanted: LineTest | None,
    version: str,
    release: Release,
    see: See | None,
) -> None:
    is_copy = file.path.endswith(paths.COPIES)
    for batch in file.batches(wanted):
        ours = [attempt for attempt in batch if attempt.version == version]
        if len(ours) < len(batch):
            release.related[file.path] = None
        if is_copy:
            release.copies.extend(ours)
            continue
        for attempt in ours:
            release.attempts.setdefault(attempt.cell, []).append(attempt)
        if see:
            see(ours)


def _is_of_another(file: ReceiptFile, version: str) -> bool:
    """Both its folder and its first line must say so."""
    folders = file.path.split("/")[:-1]
    return version not in folders and (first := file.first) is not None and first.version in folders


def _holds_any(words: Sequence[bytes], line: bytes) -> bool:
    return any(word in line for word in words)


def about(cells: Container[str]) -> LineTest:
    """Passes every line that may be a receipt of one of these cells."""
    return lambda line: not (found := _CELL.search(line)) or found[1].decode(errors="replace") in cells


class Evidence:
    """The project's own evidence, and that of a folder outside it.

    Both count, or a green run kept outside could hide a failure of the same build that is committed.
    `files` is the one that `measure` writes to.
    """

    def __init__(self, project_files: Files, outside: Files | None = None) -> None:
        self._project_files = project_files
        self.is_outside = outside is not None
        self.files = outside or project_files
        self._attempts: dict[str, ByCell] = {}
        self._held: dict[str, bool] = {}
        self._inventories: dict[str, Loaded[Inventory] | None] = {}

    @cached_property
    def own(self) -> ReceiptFolder:
        return ReceiptFolder(self._project_files, paths.RECEIPTS)

    @cached_property
    def stores(self) -> list[ReceiptFolder]:
        return [self.own, ReceiptFolder(self.files, "")] if self.is_outside else [self.own]

    def releases(self, version: str, see: See | None = None, *, whole: bool = False) -> list[Release]:
        """One for each of `stores`. The first call reads them, and shows each attempt to `see`.

        With `whole`, it also reads every line of the other versions, for what is wrong with them.
        """
        return [store.release(version, self._binaries, see, whole=whole) for store in self.stores]

    def attempts(self, version: str) -> ByCell:
        """One version's attempts by cell, the latest last. One in both folders counts once."""
        if version not in self._attempts:
            own, *outside = (release.attempts for release in self.releases(version))
            self._attempts[version] = _joined(own, outside[0]) if outside else own
        return self._attempts[version]

    def related(self, version: str) -> Iterator[Attempt]:
        """The attempts of today's binaries in every other version, with the copies of those that failed."""
        for store, release in zip(self.stores, self.releases(version), strict=True):
            for file in store.opened(list(release.related)):
                attempts = file.attempts(partial(_holds_any, self._binaries))
                yield from (attempt for attempt in attempts if attempt.version != version)

    def every_attempt(
        self, wanted: LineTest | None = None, *, versions: int | None = None
    ) -> Iterator[Attempt]:
        """Of every version, or of so many of the last measured. What is wrong is left for the gate to say."""
        for store in self.stores:
            yield from store.every_attempt(wanted, versions)

    @cached_property
    def _binaries(self) -> list[bytes]:
        """A digest may be written in either case."""
        digests = sorted({binary for found in self.inventories for binary in found.binaries})
        return [spelling.encode() for digest in digests for spelling in (digest, digest.upper())]

    @cached_property
    def inventories(self) -> list[Inventories]:
        """One for each of `stores`."""
        listed = self._project_files.tree.files(paths.HOSTS)
        own = Inventories(
            self._project_files, [one for one in listed if posixpath.dirname(one) == paths.HOSTS]
        )
        return [own, Inventories(self.files, self.stores[-1].inventories)] if self.is_outside else [own]

    def inventory(self, host: str) -> Loaded[Inventory] | None:
        """The one outside if there is one, else the project's."""
        if host not in self._inventories:
            found = (inventories.newest(host) for inventories in reversed(self.inventories))
            self._inventories[host] = next(filter(None, found), None)
        return self._inventories[host]

    def disagreements(self, *, gate: bool) -> Iterator[Finding]:
        """Two branches that each measured leave two inventories. That is valid, but no release."""
        own, *outside = self.inventories
        for host, inventories in {host: one for one in self.inventories for host in one.by_host}.items():
            if gate or (outside and inventories is not own):
                yield from inventories.disagreements(host)

    def blob(self, name: str, near: Attempt | None = None) -> bytes | None:
        """A blob's bytes, or None if it is absent or unreadable."""
        return next(self._blobs(name, near), None)

    def output(self, digest: str, near: Attempt) -> bytes | None:
        """The raw output with this digest, if it is there unchanged."""
        return next(filter(None, (as_digested(blob, digest) for blob in self._blobs(digest, near))), None)

    def lost_outputs(self, attempt: Attempt) -> list[tuple[str, str]]:
        """Each by its engine and its digest."""
        for _, digest in attempt.outputs:
            if digest not in self._held:
                self._held[digest] = self.output(digest, attempt) is not None
        return [(engine, digest) for engine, digest in attempt.outputs if not self._held[digest]]

    def _blobs(self, name: str, near: Attempt | None) -> Iterator[bytes]:
        """The one beside the receipt comes first, so that the other folders are seldom listed."""
        beside = [posixpath.join(posixpath.dirname(near.file.path), paths.BLOBS)] if near else []
        for is_beside in (True, False):
            for store in self.stores:
                for folder in beside if is_beside else store.blob_folders:
                    with suppress(UnreadableFile):
                        yield store.files.tree.read(f"{folder}/{name}")


def _joined(own: ByCell, outside: ByCell) -> ByCell:
    """Each folder numbers its attempts by itself, so between the two it is the time that tells."""
    joined = own | outside
    for cell in own.keys() & outside.keys():
        others = [one for one in outside[cell] if not any(_is_same(one, kept) for kept in own[cell])]
        joined[cell] = list(heapq.merge(own[cell], others, key=attrgetter("measured_at")))
    return joined


def _is_same(one: Attempt, other: Attempt) -> bool:
    return (one.number, one.measured_at) == (other.number, other.measured_at) and one.value == other.value
