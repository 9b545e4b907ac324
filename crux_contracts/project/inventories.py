"""Which inventory of each host is in force.

In git a file that two branches change is a conflict. So `measure` changes none there: it adds
`<host>@<stamp>.json`, which names the files that it replaces.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from crux_contracts.documents.json_values import as_text, dig, loaded
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Finding
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.parse import Loaded
from crux_contracts.project.files import Files
from crux_contracts.project.paths import STAMP_MARK
from crux_contracts.project.streams import Opener, openers


class _Outline(NamedTuple):
    binary: str | None = None
    replaces: tuple[str | None, ...] = ()


class Inventories:
    def __init__(self, files: Files, paths: Sequence[str]) -> None:
        self._files = files
        self.by_host: dict[str, list[str]] = {}
        # A plain name comes first, and then the stamps by time.
        for path in sorted(sorted(paths, reverse=True), key=_name):
            if path.endswith(".json"):
                host = _name(path).removesuffix(".json").partition(STAMP_MARK)[0]
                self.by_host.setdefault(host, []).append(path)

    @cached_property
    def _outlines(self) -> dict[str, _Outline]:
        """Read leniently, since damage to a file that has been replaced is of no account."""
        paths = [path for listed in self.by_host.values() for path in listed]
        return {path: _outline(opener) for path, opener in openers(self._files.tree, paths)}

    @cached_property
    def replaced(self) -> set[str]:
        names = {name for outline in self._outlines.values() for name in outline.replaces}
        return {path for path in self._outlines if _name(path) in names}

    def in_force(self, host: str) -> list[str]:
        """The newest is last. There are several after a merge."""
        return [path for path in self.by_host.get(host, ()) if path not in self.replaced]

    def newest(self, host: str) -> Loaded[Inventory] | None:
        paths = self.in_force(host)
        return self._files.load(paths[-1], Inventory) if paths else None

    @property
    def binaries(self) -> set[str]:
        """Those of the inventories in force."""
        return {
            one.binary for path, one in self._outlines.items() if one.binary and path not in self.replaced
        }

    def has_recorded(self, host: str, binary: str) -> bool:
        return any(self._outlines[path].binary == binary for path in self.by_host.get(host, ()))

    def disagreements(self, host: str) -> Iterator[Finding]:
        *others, newest = [self._files.load(path, Inventory) for path in self.in_force(host)] or [None]
        for other in others:
            if newest and other and not newest.value.agrees_with(other.value):
                message = f"{other.document.file} and {newest.document.file} disagree about one host"
                yield Finding("inventory-ambiguous", message, other.at())


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _outline(opener: Opener) -> _Outline:
    with suppress(UnreadableFile), opener() as stream:
        data = loaded(stream.read())
        binary, replaces = as_text(dig(data, "subject", "binary")), dig(data, "replaces")
        names = tuple(map(as_text, replaces)) if isinstance(replaces, list) else ()
        return _Outline(binary and binary.lower(), names)
    return _Outline()
