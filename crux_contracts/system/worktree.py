"""What `git add --all` would record of a folder, worked out without recording it.

git itself applies ignore rules, line-end conversion and file modes, in a throw-away copy of the index.
Files that the index knows to be unchanged are not read.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from crux_contracts.digest import blob_id, digest_data, digest_file
from crux_contracts.errors import UnreadableFile
from crux_contracts.system import git
from crux_contracts.system.git import Entry, Repository

_SETTINGS = (
    "core.checkStat=default",
    f"core.hooksPath={os.devnull}",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=false",
    "index.sparse=false",
)
_SWITCHES = {"filter": ("clean", "process", "required"), "hook": ("enabled",)}
_LFS_HEADER = b"version https://git-lfs.github.com/spec/v1\n"


def working_entries(folder: Path, wanted: Callable[[str], bool] = bool) -> dict[str, Entry]:
    """The `wanted` files below `folder`. A folder in no repository is read as `git init` would leave it."""
    repository = Repository.find(folder)
    with tempfile.TemporaryDirectory(prefix="crux-") as scratch:
        index = Path(scratch, "index")
        if repository is None or repository.work_tree is None:
            git.read(Path(scratch), "init", "--quiet", "--bare", "--template=", "empty")
            repository = Repository(Path(scratch, "empty"), folder.resolve())
        elif (real := repository.path("index")).is_file():
            shutil.copy2(real, index)  # its time tells git which entries are too new to trust
        return _ScratchIndex(repository, folder.resolve(), index).entries(wanted)


def uncommitted(folder: Path, committed: dict[str, Entry]) -> list[str]:
    """The paths at which `folder` differs from a commit of it."""
    working = working_entries(folder)
    return sorted(path for path in working.keys() | committed if working.get(path) != committed.get(path))


class _ScratchIndex:
    def __init__(self, repository: Repository, folder: Path, index: Path) -> None:
        self._repository = repository
        self._folder = folder
        self._environment = {"GIT_INDEX_FILE": str(index), "CRUX_EMPTY": ""}
        programs = git.split(
            repository.read("config", "-z", "--name-only", "--get-regexp", r"^(filter|hook)\..*\.", none=1)
        )
        sections = sorted({key.rpartition(".")[0] for key in programs})
        self._has_lfs = "filter.lfs" in sections
        self._options = [word for setting in _SETTINGS for word in ("-c", setting)] + [
            f"--config-env={section}.{switch}=CRUX_EMPTY"
            for section in sections
            for switch in _SWITCHES[section.partition(".")[0]]
        ]

    def _git(self, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        """Paths, given and returned, start at the project's folder."""
        command = [*self._options, "-C", str(self._folder), *arguments]
        return git.split(self._repository.read(*command, stdin=git.join(paths), env=self._environment))

    def _listed(self) -> dict[str, tuple[str, Entry]]:
        """Each path in the index, with the letter that says how git treats it."""
        found = {}
        for record in self._git("ls-files", "-z", "-v", "--stage"):
            facts, _, path = record.partition("\t")
            letter, mode, oid, _ = facts.split()
            found[path] = letter, Entry(mode, oid)
        return found

    def entries(self, wanted: Callable[[str], bool]) -> dict[str, Entry]:
        before = {path: known for path, known in self._listed().items() if wanted(path)}
        others = self._git("ls-files", "-z", "--others", "--exclude-standard")
        new = [path for path in (other.rstrip("/") for other in others) if wanted(path)]
        left_out = {
            path: entry
            for path, (letter, entry) in before.items()
            if letter in "Ss" and not os.path.lexists(self._folder / path)  # a sparse checkout
        }
        tracked = self._not_behind_links(path for path in before if path not in left_out)
        if promised := [path for path in tracked if before[path][0] in "hSs"]:
            # An edit counts even where git has been told to overlook it.
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                self._git("update-index", flag, "-z", "--stdin", paths=promised)
        paths = [*tracked, *new]
        self._git(
            "update-index", "--add", "--remove", "--replace", "--info-only", "-z", "--stdin", paths=paths
        )
        after = self._listed()
        found = {path: after[path][1] for path in paths if path in after}
        reread = [path for path, entry in found.items() if path not in before or before[path][1] != entry]
        found |= self._lfs_pointers({path: found[path] for path in reread})
        found |= {
            path: _submodule(self._folder / path, entry)
            for path, entry in found.items()
            if entry.mode == git.SUBMODULE
        }
        return found | left_out

    def _not_behind_links(self, paths: Iterable[str]) -> list[str]:
        """A folder that has become a link no longer holds its tracked files."""

        @cache
        def is_linked(folder: str) -> bool:
            return bool(folder) and (
                is_linked(folder.rpartition("/")[0]) or (self._folder / folder).is_symlink()
            )

        return [path for path in paths if not is_linked(path.rpartition("/")[0])]

    def _lfs_pointers(self, entries: dict[str, Entry]) -> dict[str, Entry]:
        """What the Git LFS filter would have stored, had it been run."""
        paths = [path for path, entry in entries.items() if entry.mode in (git.FILE, git.EXECUTABLE)]
        if not (self._has_lfs and paths):
            return {}
        said = self._git("check-attr", "-z", "--stdin", "filter", paths=paths)
        return {
            path: _lfs_pointer(self._folder / path, entries[path])
            for path, driver in zip(said[::3], said[2::3], strict=False)
            if driver == "lfs"
        }


def _lfs_pointer(file: Path, entry: Entry) -> Entry:
    try:
        with file.open("rb") as stream:
            if stream.read(len(_LFS_HEADER)) in (b"", _LFS_HEADER):
                return entry
        pointer = _LFS_HEADER + f"oid sha256:{digest_file(file)}\nsize {file.stat().st_size}\n".encode()
    except OSError as error:
        raise UnreadableFile(f"{file.name} cannot be read: {error.strerror}") from error
    return entry._replace(oid=blob_id(pointer, "sha1" if len(entry.oid) == 40 else "sha256"))


def _submodule(folder: Path, entry: Entry) -> Entry:
    """Its commit, unless it holds edits that no commit does."""
    repository = Repository.find(folder) if (folder / ".git").exists() else None
    if repository is None:
        return entry
    working = working_entries(folder)
    if working == repository.entries(entry.oid):
        return entry
    return entry._replace(oid=f"{entry.oid}+{digest_data(working)}")
