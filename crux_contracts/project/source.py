"""The subject's source, to which receipts are bound.

A commit cannot hold results that name it, so they name this listing instead. It leaves out what the
gate judges afresh and what is generated from receipts, and it is the same for a folder and for the
commit of that folder. A file's id is its git mode and blob id, so a commit's files need not be read.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from crux_contracts.digest import blob_id, digest_bytes, digest_data
from crux_contracts.documents.markers import without_blocks
from crux_contracts.errors import UnreadableFile
from crux_contracts.model.config import Source, Subject
from crux_contracts.model.listing import first_few
from crux_contracts.project import paths
from crux_contracts.project.commit import CommitTree
from crux_contracts.project.tree import FolderTree, Tree
from crux_contracts.system import git
from crux_contracts.system.atomic import DRAFT
from crux_contracts.system.git import Entry, Repository
from crux_contracts.system.patterns import glob_matches
from crux_contracts.system.worktree import working_entries

_JUDGED_AFRESH = (f"{paths.CONTRACTS}/", f"{paths.EVIDENCE}/")
_NAMES_SHOWN = 3
_UP = "../"


@runtime_checkable
class KnowsSource(Protocol):
    """A tree that can list its source without being read file by file."""

    def source_files(self, source: Source) -> dict[str, str]: ...


class Changes(NamedTuple):
    """How two listings differ. As text it reads "changed a.py, b.py; added c.py"."""

    changed: list[str]
    added: list[str]
    removed: list[str]

    def __bool__(self) -> bool:
        return any(self)

    def __str__(self) -> str:
        return "; ".join(f"{how} {some(names)}" for how, names in self._asdict().items() if names)


def some(names: list[str]) -> str:
    return first_few(names, _NAMES_SHOWN)


def is_litter(path: str) -> bool:
    return "__pycache__/" in path or path.endswith((".DS_Store", DRAFT))


def is_source(path: str, source: Source) -> bool:
    """A pattern that names a folder takes all that is below it."""
    if path in paths.CONFIGS or path.startswith(_JUDGED_AFRESH) or is_litter(path):
        return False
    return selects(source.include, path) and not selects(source.exclude, path)


def selects(patterns: list[str], path: str) -> bool:
    """A file above the project is taken only by a pattern that starts with as many `../` as its path."""
    up = _steps_up(path)
    name = path.removeprefix(up)
    return any(
        pattern == "**" or glob_matches(pattern, name) or glob_matches(f"{pattern.rstrip('/')}/**", name)
        for pattern in (one.removeprefix(up) for one in patterns if _steps_up(one) == up)
    )


def _steps_up(path: str) -> str:
    return _UP + _steps_up(path.removeprefix(_UP)) if path.startswith(_UP) else ""


def source_files(tree: Tree, source: Source) -> dict[str, str]:
    """The id of each source file, in order of path."""
    if isinstance(tree, KnowsSource):
        return tree.source_files(source)
    entries = _entries(tree, source)
    pages = [
        path
        for path, entry in entries.items()
        if path.lower().endswith((".md", ".markdown")) and entry.mode in (git.FILE, git.EXECUTABLE)
    ]
    if isinstance(tree, CommitTree):
        tree.read_ahead(pages)
    entries |= {path: _without_generated(tree, path, entries[path]) for path in pages}
    for up in {_steps_up(pattern) for pattern in source.include} - {""}:
        entries |= _entries_above(tree, source, up)
    return {path: ":".join(entries[path]) for path in sorted(entries)}


def subject_source(tree: Tree, subject: Subject) -> dict[str, str] | None:
    """None for a subject that is built elsewhere."""
    return None if subject.source == "elsewhere" else source_files(tree, subject.source)


def _entries(tree: Tree, source: Source) -> dict[str, Entry]:
    if isinstance(tree, CommitTree):
        return {path: entry for path, entry in tree.entries.items() if is_source(path, source)}
    if isinstance(tree, FolderTree):
        return working_entries(tree.root, lambda path: is_source(path, source))
    return {
        path: Entry(git.FILE, blob_id(tree.read(path))) for path in tree.files() if is_source(path, source)
    }


def _entries_above(tree: Tree, source: Source, up: str) -> dict[str, Entry]:
    """The source in the folder at `up`, apart from the project's own folder, and within the repository."""
    repository = tree.repository if isinstance(tree, CommitTree) else None
    repository = Repository.find(tree.root) if isinstance(tree, FolderTree) else repository
    parts, steps = repository.prefix.split("/")[:-1] if repository else [], up.count(_UP)
    if repository is None or steps > len(parts):
        return {}
    own = "/".join([*parts[-steps:], ""])

    def is_wanted(path: str) -> bool:
        return not path.startswith(own) and is_source(up + path, source)

    if isinstance(tree, CommitTree):
        entries = repository.at("/".join(parts[:-steps])).entries(tree.commit)
    else:
        entries = working_entries(
            (repository.work_tree or repository.git_dir).joinpath(*parts[:-steps]), is_wanted
        )
    return {up + path: entry for path, entry in entries.items() if is_wanted(path)}


def _without_generated(tree: Tree, path: str, entry: Entry) -> Entry:
    try:
        page = tree.read(path).replace(b"\r\n", b"\n")
    except UnreadableFile:
        return entry
    written = without_blocks(page)
    return entry if written == page else entry._replace(oid=digest_bytes(written))


def source_digest(files: Mapping[str, str]) -> str:
    return digest_data(dict(files))


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    return Changes(
        changed=sorted(path for path in old.keys() & new.keys() if old[path] != new[path]),
        added=sorted(new.keys() - old.keys()),
        removed=sorted(old.keys() - new.keys()),
    )


def idle_patterns(files: Mapping[str, str], source: Source) -> list[str]:
    """The `include` patterns that take no file of a listing. What they were meant to take goes unwatched."""
    return [pattern for pattern in source.include if not any(selects([pattern], path) for path in files)]
