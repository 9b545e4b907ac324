"""One change to a project, and the means of making it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from crux_contracts.documents.document import Document, Step
from crux_contracts.documents.scalars import as_typed
from crux_contracts.findings import Location
from crux_contracts.release.selftest.overlay import Edits

OTHER_DIGEST = "f" * 64

DELETED: Any = object()
"""As a new value: take the key or the item away."""


class Damage(NamedTuple):
    """A damage to `cell` is noticed only by a finding about that cell, or about the damaged file.

    One that `lowers` the bar may leave a valid project, and is also compared with the undamaged one.
    Samples of a `kind` are spread over its `variety`. `edits` and `locate` are called only for those.
    """

    kind: str
    target: str
    edits: Callable[[], Edits]
    locate: Callable[[], Location]
    cell: str | None = None
    lowers: bool = False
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
