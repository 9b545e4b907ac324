"""A GGUF file's metadata and tensor list.

`gguf.GGUFReader` builds an array for each word of the vocabulary, which takes seconds a model.
This steps over them.
"""

import math
import mmap
import struct
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

TOKENS = "tokenizer.ggml.tokens"

_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_LONGEST_KEPT_ARRAY = 1024
_MAX_DIMENSIONS = 8
_DEFAULT_ALIGNMENT = 32


class NotGguf(Exception):
    pass


class CutShort(NotGguf):
    """It begins as a GGUF does, and ends too soon."""


class Header(NamedTuple):
    """`metadata` leaves out arrays of strings and long arrays. `tensor_types` counts tensors by type id."""

    metadata: dict[str, object]
    tensor_types: Counter[int]


def read_header(path: Path, whole: Collection[str] = ()) -> Header:
    """The arrays under the keys in `whole` are kept at any length. Raises `NotGguf` and `OSError`.

    Engines ask for it at every cell, so it is read once for as long as the file stays the same.
    """
    status = path.stat()
    header = _read(
        path, frozenset(whole), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )
    return Header(dict(header.metadata), header.tensor_types.copy())


@lru_cache(maxsize=4)
def _read(path: Path, whole: Collection[str], _state: tuple[int, ...]) -> Header:
    with path.open("rb") as stream:
        start = stream.read(64)
        if start.startswith(b"version https://git-lfs"):
            raise NotGguf("it is a Git LFS pointer, not the model")
        if not start.startswith(b"GGUF"):
            raise NotGguf("it does not start with GGUF" if start else "it is empty")
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            try:
                return _Cursor(content).header(whole)
            except (struct.error, OverflowError):
                raise CutShort("its header is cut short") from None


class _Cursor:
    def __init__(self, content: mmap.mmap) -> None:
        self.content = content
        self.at = 4
        self.order = ">" if content[4:6] == b"\0\0" else "<"

    def header(self, whole: Collection[str]) -> Header:
        version = self.integer("I")
        if version not in (2, 3):
            raise NotGguf(f"it is GGUF version {version}, and only 2 and 3 are known")
        tensors, entries = self.integer("Q"), self.integer("Q")
        self.require(tensors * 24 + entries * 13)
        metadata = {}
        for _ in range(entries):
            key = self.text()
            metadata[key] = self.value(self.integer("I"), whole=key in whole)
        listed = [self.tensor() for _ in range(tensors)]
        alignment = metadata.get("general.alignment")
        padding = -self.at % (alignment if type(alignment) is int and alignment > 0 else _DEFAULT_ALIGNMENT)
        if any(self.at + padding + end > len(self.content) for _, end in listed):
            raise CutShort("it ends before its tensors do")
        return Header(metadata, Counter(kind for kind, _ in listed))

    def tensor(self) -> tuple[int, int]:
        """Its type, and where it ends among the data. One of an unknown type is taken to be empty."""
        from gguf import GGML_QUANT_SIZES

        self.text()
        dimensions = self.integer("I")
        if dimensions > _MAX_DIMENSIONS:
            raise NotGguf(f"it has a tensor of {dimensions} dimensions")
        values = math.prod(self.integer("Q") for _ in range(dimensions))
        kind, offset = self.integer("I"), self.integer("Q")
        in_block, block_bytes = GGML_QUANT_SIZES.get(kind, (1, 0))  # type: ignore[call-overload]
        return kind, offset + values // in_block * block_bytes

    def value(self, kind: int, *, whole: bool) -> object:
        if kind == _STRING:
            return self.text()
        if kind != _ARRAY:
            return self.scalars(kind, 1)[0]
        kind, count = self.integer("I"), self.integer("Q")
        self.require(count)
        if kind == _STRING and whole:
            return [self.text() for _ in range(count)]
        if kind == _STRING:
            self.skip_texts(count)
        elif not whole and count > _LONGEST_KEPT_ARRAY:
            self.skip(count * struct.calcsize(self.order + _code(kind)))
        else:
            return list(self.scalars(kind, count))
        return None

    def scalars(self, kind: int, count: int) -> tuple[object, ...]:
        layout = struct.Struct(f"{self.order}{count}{_code(kind)}")
        return layout.unpack_from(self.content, self.skip(layout.size))

    def integer(self, code: str) -> int:
        layout = self.order + code
        return int(struct.unpack_from(layout, self.content, self.skip(struct.calcsize(layout)))[0])

    def text(self) -> str:
        start = self.skip(self.integer("Q"))
        return self.content[start : self.at].decode(errors="replace")

    def skip_texts(self, count: int) -> None:
        length, content, at = struct.Struct(self.order + "Q").unpack_from, self.content, self.at
        for _ in range(count):
            at += 8 + length(content, at)[0]
        self.skip(at - self.at)

    def skip(self, size: int) -> int:
        """Moves on by `size` bytes and returns where they start."""
        self.require(size)
        self.at += size
        return self.at - size

    def require(self, size: int) -> None:
        if self.at + size > len(self.content):
            raise CutShort("its header is cut short")


def _code(kind: int) -> str:
    if kind not in _SCALARS:
        raise NotGguf(f"its metadata holds a value of the unknown type {kind}")
    return _SCALARS[kind]
