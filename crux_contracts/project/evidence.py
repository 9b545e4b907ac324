"""What `measure` wrote: host inventories, receipts, and the blobs beside them."""

from functools import cached_property
from pathlib import PurePosixPath

from crux_contracts.digest import digest_bytes
from crux_contracts.errors import UnreadableFile
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Receipt
from crux_contracts.project import paths
from crux_contracts.project.files import Files


class Evidence:
    """Reads the project's own evidence, or a folder given in its place.

    Such a folder may hold its files at any depth, as downloaded CI artifacts do.
    """

    def __init__(self, project_files: Files, outside: Files | None = None) -> None:
        self._project_files = project_files
        self.is_outside = outside is not None
        self.files = outside or project_files

    @cached_property
    def _by_role(self) -> dict[str, list[str]]:
        roles: dict[str, list[str]] = {"blobs": [], "hosts": [], "receipts": [], "strays": []}
        for path in self.files.tree.files("" if self.is_outside else paths.RECEIPTS):
            file = PurePosixPath(path)
            if file.name.startswith("."):
                continue
            if file.suffix == ".jsonl":
                roles["receipts"].append(path)
            elif file.parent.name == "blobs" or (file.parent.name == "hosts" and self.is_outside):
                roles[file.parent.name].append(path)
            else:
                roles["strays"].append(path)
        return roles

    @property
    def receipt_files(self) -> list[str]:
        return self._by_role["receipts"]

    @property
    def strays(self) -> list[str]:
        """Files among the receipts that are neither receipts nor blobs."""
        return self._by_role["strays"]

    @cached_property
    def receipts(self) -> list[Loaded[Receipt]]:
        """The well-formed receipts of every version."""
        return [line for path in self.receipt_files for line in self.files.load_all(path, Receipt)]

    def attempts(self, version: str) -> dict[str, list[Loaded[Receipt]]]:
        """One version's receipts by cell, in the order of their numbers."""
        by_cell: dict[str, list[Loaded[Receipt]]] = {}
        for line in self.receipts:
            if line.value.version == version:
                by_cell.setdefault(line.value.cell, []).append(line)
        for lines in by_cell.values():
            if len(lines) > 1:
                lines.sort(key=lambda line: line.value.attempt)
        return by_cell

    def inventory(self, host: str) -> Loaded[Inventory] | None:
        for path in self._by_role["hosts"]:
            if PurePosixPath(path).name == f"{host}.json":
                return self.files.load(path, Inventory)
        return self._project_files.load(f"{paths.HOSTS}/{host}.json", Inventory)

    @cached_property
    def _blob_paths(self) -> dict[str, str]:
        return {PurePosixPath(path).name: path for path in self._by_role["blobs"]}

    def blob(self, name: str) -> bytes | None:
        """A blob's bytes, or None if it is absent or unreadable."""
        try:
            return self.files.tree.read(self._blob_paths[name]) if name in self._blob_paths else None
        except UnreadableFile:
            return None

    def holds_output(self, digest: str) -> bool:
        """Whether the raw output with this digest is there, unchanged."""
        content = self.blob(digest)
        return content is not None and digest_bytes(content) == digest
