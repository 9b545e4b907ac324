"""Files that are read piece by piece, because all of them together may not fit in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from typing import BinaryIO

from crux_contracts.project.commit import CommitTree
from crux_contracts.project.tree import FolderTree, Tree

Opener = Callable[[], BinaryIO]
"""Opens one file, as often as it is called. Raises `UnreadableFile`."""

_PIECE_BYTES = 1 << 18


def openers(tree: Tree, paths: Sequence[str]) -> Iterator[tuple[str, Opener]]:
    """A commit's file stays in memory for as long as its opener is kept."""
    if isinstance(tree, FolderTree):
        return ((path, tree.opener(path)) for path in paths)
    if isinstance(tree, CommitTree):
        return ((path, _opener(tree, path, content)) for path, content in tree.each(paths))
    return ((path, _opener(tree, path, None)) for path in paths)


def _opener(tree: Tree, path: str, content: bytes | None) -> Opener:
    return lambda: BytesIO(tree.read(path) if content is None else content)


def walk(tree: Tree, folder: str, without: str | None = None) -> Iterable[str]:
    """Every file below `folder`, sorted, but for those in a folder that is called `without`."""
    if isinstance(tree, FolderTree):
        return tree.walk(folder, without)
    return (path for path in tree.files(folder) if path.split("/")[-2:-1] != [without])


def holds_any(stream: BinaryIO, words: Sequence[bytes]) -> bool:
    """Whether one of the words, none of which spans lines, is in the rest of the stream."""
    overlap = max(map(len, words), default=1) - 1
    while piece := stream.read(_PIECE_BYTES):
        if any(piece.rfind(word) >= 0 for word in words):  # CPython searches backwards in half the time
            return True
        if len(piece) == _PIECE_BYTES:
            stream.seek(-overlap, 1)
    return False
