"""A project's files as one commit holds them, read from git's objects alone."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from crux_contracts.errors import CannotJudge, UnreadableFile
from crux_contracts.project.tree import refuse_oversize
from crux_contracts.system import git
from crux_contracts.system.git import Entry, Repository

_MAX_LINKS = 40
_READ_AHEAD_BYTES = 1 << 20
_READ_AHEAD_FILES = 200
_BATCH_BYTES = 8 << 20


class CommitTree:
    """Links are followed as in a checkout, and none leads out of the project."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository = repository
        self.commit = commit
        self.entries = repository.entries(commit)
        self._paths = sorted(self.entries)
        self._blobs: dict[str, bytes] = {}

    @classmethod
    def open(cls, folder: Path, revision: str) -> Self:
        """`REV:DIR` names a project in a subfolder, as a bare repository must."""
        repository = Repository.find(folder)
        if repository is None:
            raise CannotJudge(f"{revision} cannot be looked up: this folder is in no git repository")
        name, colon, inside = revision.partition(":")
        if colon:
            repository = repository.at(inside)
        commit = repository.commit(name)
        if commit is None:
            raise CannotJudge(f"{name} names no commit of this repository", "Check the name, or fetch it.")
        return cls(repository, commit)

    def exists(self, path: str) -> bool:
        try:
            real = self._resolve(path)
        except UnreadableFile:
            return True
        if real in self.entries:
            return self.entries[real].mode != git.SUBMODULE
        return path in self.entries and not self._below(real)

    def read(self, path: str) -> bytes:
        real = self._resolve(path)
        entry = self.entries.get(real)
        if entry is None or entry.mode == git.SUBMODULE:
            raise UnreadableFile(f"{path} is not a regular file")
        if entry.oid not in self._blobs:
            start = bisect_left(self._paths, real)
            folder = real.rpartition("/")[0]
            following = self._paths[start : start + _READ_AHEAD_FILES]
            self.read_ahead(name for name in following if name.rpartition("/")[0] == folder)
        return self._blob(path, entry)

    def files(self, folder: str = "") -> list[str]:
        try:
            real = self._resolve(folder)
        except UnreadableFile:
            return []
        base = f"{folder.strip('/')}/" if folder.strip("/.") else ""
        skip = len(real) + 1 if real else 0
        return [base + path[skip:] for path in self._below(real) if self.entries[path].mode != git.SUBMODULE]

    def read_ahead(self, paths: Iterable[str]) -> None:
        """Fetch the small ones among these files at once, which is far quicker than one by one."""
        entries = [self.entries[path] for path in paths]
        oids = sorted({entry.oid for entry in entries if entry.mode != git.SUBMODULE} - self._blobs.keys())
        small = [
            blob[0] for blob in self.repository.blobs_named(oids) if blob and blob[1] <= _READ_AHEAD_BYTES
        ]
        for start in range(0, len(small), _READ_AHEAD_FILES):
            self._blobs |= self.repository.contents(small[start : start + _READ_AHEAD_FILES])

    def each(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """These files, fetched a few at a time and not kept. None leaves one to `read`."""
        entries = {path: self.entries.get(path) for path in paths}
        oids = {
            path: one.oid for path, one in entries.items() if one and one.mode in (git.FILE, git.EXECUTABLE)
        }
        sizes = dict(filter(None, self.repository.blobs_named(list(oids.values()))))
        batch: list[str] = []
        total = 0
        for number, path in enumerate(paths, 1):
            batch.append(path)
            total += sizes.get(oids.get(path, ""), 0)
            if total >= _BATCH_BYTES or number == len(paths):
                wanted = [oids[name] for name in batch if oids.get(name) in sizes]
                contents = self.repository.contents(wanted) if wanted else {}
                yield from ((name, contents.get(oids.get(name, ""))) for name in batch)
                batch, total, contents = [], 0, {}

    def _blob(self, path: str, entry: Entry) -> bytes:
        if entry.oid in self._blobs:
            return self._blobs[entry.oid]
        [blob] = self.repository.blobs_named([entry.oid])
        if blob is None:
            raise git.partial_clone()
        refuse_oversize(path, blob[1])
        return self.repository.contents([entry.oid])[entry.oid]

    def _below(self, folder: str) -> list[str]:
        if not folder:
            return self._paths
        return self._paths[bisect_left(self._paths, f"{folder}/") : bisect_left(self._paths, f"{folder}0")]

    def _resolve(self, path: str) -> str:
        """`path` with every link in it followed."""
        top = self.repository.prefix.split("/")[:-1]
        reached, ahead, links, target = list(top), path.split("/")[::-1], 0, path
        while ahead:
            part = ahead.pop()
            if target.startswith("/") or (part == ".." and not reached):
                raise UnreadableFile(f"{path} leads outside the project")
            if part == "..":
                reached.pop()
            elif part not in ("", "."):
                reached.append(part)
                entry = (
                    self.entries.get("/".join(reached[len(top) :])) if reached[: len(top)] == top else None
                )
                if entry and entry.mode == git.LINK:
                    if (links := links + 1) > _MAX_LINKS:
                        raise UnreadableFile(f"{path} cannot be read: its links form a loop")
                    target = self._blob(path, entry).decode(errors="surrogateescape")
                    reached.pop()
                    ahead += target.split("/")[::-1]
        if reached[: len(top)] != top:
            raise UnreadableFile(f"{path} leads outside the project")
        return "/".join(reached[len(top) :])
