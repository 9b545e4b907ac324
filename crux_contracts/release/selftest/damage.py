"""One change to a project, and a tree that shows it. Reading that tree costs only the changed files."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from crux_contracts.digest import digest_bytes
from crux_contracts.documents.document import Document, Step
from crux_contracts.documents.scalars import as_typed
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Location
from crux_contracts.model.config import Source
from crux_contracts.model.parse import Loaded
from crux_contracts.project.files import NATIVE, Conventions, Files
from crux_contracts.project.source import is_source, source_files
from crux_contracts.project.tree import Tree

M = TypeVar("M", bound=BaseModel)

Edits = Mapping[str, bytes | None]
"""New content by path, or None for a file that is deleted."""

OTHER_DIGEST = "f" * 64

DELETED: Any = object()
"""As a new value: take the key or the item away."""


@dataclass
class Original:
    """What has been learnt about the undamaged tree."""

    tree: Tree
    conventions: Conventions = NATIVE
    listings: dict[str, list[str]] = field(default_factory=dict)
    sources: dict[str, dict[str, str]] = field(default_factory=dict)
    readers: dict[str, Files] = field(default_factory=dict)

    def files(self, edits: Edits) -> Files:
        """Edits to files that this tree does not have are meant for another."""
        own = {path: content for path, content in edits.items() if self.tree.exists(path)}
        return _SharedFiles(Overlay(self, own))


@dataclass
class Overlay:
    original: Original
    edits: Edits

    def exists(self, path: str) -> bool:
        return self.edits[path] is not None if path in self.edits else self.original.tree.exists(path)

    def read(self, path: str) -> bytes:
        content = self.edits[path] if path in self.edits else self.original.tree.read(path)
        if content is None:
            raise UnreadableFile(f"{path} is not a regular file")
        return content

    def files(self, folder: str = "") -> list[str]:
        listings = self.original.listings
        if folder not in listings:
            listings[folder] = self.original.tree.files(folder)
        return [path for path in listings[folder] if self.edits.get(path, b"") is not None]

    def source_files(self, source: Source) -> dict[str, str]:
        sources, key = self.original.sources, source.model_dump_json()
        if key not in sources:
            sources[key] = source_files(self.original.tree, source)
        edited = {path: content for path, content in self.edits.items() if is_source(path, source)}
        kept = {path: oid for path, oid in sources[key].items() if path not in edited}
        return kept | {path: digest_bytes(content) for path, content in edited.items() if content is not None}


class _SharedFiles(Files):
    """A file that is not edited is parsed once for all damages."""

    def __init__(self, overlay: Overlay) -> None:
        super().__init__(overlay, overlay.original.conventions)
        self._overlay = overlay
        self._reported: dict[str, int] = {}

    def documents(self, path: str) -> list[Document]:
        if path in self._overlay.edits:
            return super().documents(path)
        documents = self._reader(path).documents(path)
        self._take_findings(path)
        return documents

    def load_all(self, path: str, model: type[M]) -> list[Loaded[M]]:
        if path in self._overlay.edits:
            return super().load_all(path, model)
        loaded = self._reader(path).load_all(path, model)
        self._take_findings(path)
        return loaded

    def _reader(self, path: str) -> Files:
        original = self._overlay.original
        return original.readers.setdefault(path, Files(original.tree))

    def _take_findings(self, path: str) -> None:
        findings = self._reader(path).findings
        self.findings += findings[self._reported.get(path, 0) :]
        self._reported[path] = len(findings)


class Damage(NamedTuple):
    """A damage to `cell` is noticed only by a finding about that cell, or about the damaged file.

    One that `weakens` the contract may leave a valid project, and is also compared with the undamaged one.
    Samples of a `kind` are spread over its `variety`. `edits` and `locate` are called only for those.
    """

    kind: str
    target: str
    edits: Callable[[], Edits]
    locate: Callable[[], Location]
    cell: str | None = None
    weakens: bool = False
    variety: str = ""


def changed(data: Any, path: Sequence[Step], value: Any) -> Any:
    """A copy of `data` with `value` at `path`. The rest is shared."""
    if not path:
        return value
    copy = data.copy()
    step: Any = path[0]
    if len(path) > 1:
        copy[step] = changed(data[step], path[1:], value)
    elif value is not DELETED:
        copy[step] = value
    elif isinstance(copy, list) or step in copy:
        del copy[step]
    return copy


def encode(file: str, documents: Sequence[Any]) -> bytes:
    """JSON, one document a line, which is YAML too."""
    is_yaml = not file.lower().endswith((".json", ".jsonl"))
    lines = (_flow(data) if is_yaml else json.dumps(data) for data in documents)
    return "".join(f"{line}\n" for line in lines).encode()


def _flow(data: Any) -> str:
    """Numbers keep their spelling, since `version: 1.10` is read as text."""
    if isinstance(data, Mapping):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(value)}" for key, value in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ", ".join(map(_flow, data)) + "]"
    typed = as_typed(data)
    return json.dumps(data, ensure_ascii=False) if typed is data else str(typed)


def set_value(
    kind: str, target: str, document: Document, path: Sequence[Step], value: Any, **traits: Any
) -> Damage:
    def edits() -> Edits:
        return {document.file: encode(document.file, [changed(document.data, path, value)])}

    return Damage(kind, target, edits, lambda: document.locate(*path), **traits)


def replace_file(kind: str, file: str, content: bytes | None, **traits: Any) -> Damage:
    return Damage(kind, file, lambda: {file: content}, lambda: Location(file), **traits)
