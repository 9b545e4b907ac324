"""What `measure` wrote: host inventories, receipts, and the blobs beside them."""

from functools import cached_property
from pathlib import PurePosixPath

from crux_contracts.digest import digest_bytes
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Finding
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.parse import Loaded
from crux_contracts.model.receipt import Receipt
from crux_contracts.project import paths
from crux_contracts.project.files import Files


class ReceiptFolder:
    """A folder of receipts. Its files may lie at any depth, as downloaded CI artifacts do."""

    def __init__(self, files: Files, folder: str) -> None:
        self.files = files
        self.receipt_files: list[str] = []
        self.inventories: list[str] = []
        self.blobs: dict[str, str] = {}
        self.strays: list[str] = []
        for path in files.tree.files(folder):
            file = PurePosixPath(path)
            if file.name.startswith("."):
                continue
            if file.suffix.lower() == ".jsonl":
                self.receipt_files.append(path)
            elif file.parent.name == "blobs":
                self.blobs[file.name] = path
            elif file.parent.name == "hosts" and not folder:
                self.inventories.append(path)
            else:
                self.strays.append(path)

    @cached_property
    def receipts(self) -> list[Loaded[Receipt]]:
        return [line for path in self.receipt_files for line in self.files.load_all(path, Receipt)]


class Evidence:
    """The project's own evidence, and that of a folder outside it.

    Both count, or a green run kept outside could hide a failure of the same build that is committed.
    `files` is the one that `measure` writes to.
    """

    def __init__(self, project_files: Files, outside: Files | None = None) -> None:
        self._project_files = project_files
        self.is_outside = outside is not None
        self.files = outside or project_files
        self._attempts: dict[str, dict[str, list[Loaded[Receipt]]]] = {}

    @cached_property
    def own(self) -> ReceiptFolder:
        return ReceiptFolder(self._project_files, paths.RECEIPTS)

    @cached_property
    def stores(self) -> list[ReceiptFolder]:
        return [self.own, ReceiptFolder(self.files, "")] if self.is_outside else [self.own]

    @cached_property
    def receipts(self) -> list[Loaded[Receipt]]:
        """The well-formed receipts of every version. One that is both inside and outside counts once."""
        if not self.is_outside:
            return self.own.receipts
        outside = self.stores[-1].receipts
        copies = {(line.value.version, line.value.cell, line.value.attempt): line.value for line in outside}
        return outside + [
            line
            for line in self.own.receipts
            if copies.get((line.value.version, line.value.cell, line.value.attempt)) != line.value
        ]

    def attempts(self, version: str) -> dict[str, list[Loaded[Receipt]]]:
        """One version's receipts by cell, in the order of their numbers."""
        if version in self._attempts:
            return self._attempts[version]
        by_cell = self._attempts[version] = {}
        for line in self.receipts:
            if line.value.version == version:
                by_cell.setdefault(line.value.cell, []).append(line)
        for lines in by_cell.values():
            if len(lines) > 1:
                lines.sort(key=lambda line: line.value.attempt)
        return by_cell

    def inventory(self, host: str) -> Loaded[Inventory] | None:
        """The one outside if there is one, else the project's."""
        outside = self._outside_inventories.get(f"{host}.json")
        return outside or self._project_files.load(f"{paths.HOSTS}/{host}.json", Inventory)

    @cached_property
    def _outside_inventories(self) -> dict[str, Loaded[Inventory]]:
        found: dict[str, Loaded[Inventory]] = {}
        for path in self.stores[-1].inventories if self.is_outside else ():
            if inventory := self.files.load(path, Inventory):
                first = found.setdefault(PurePosixPath(path).name, inventory)
                if first.value != inventory.value:
                    message = f"{path} and {first.document.file} disagree about one host"
                    self.files.findings.append(Finding("inventory-ambiguous", message, inventory.at()))
        return found

    def blob(self, name: str) -> bytes | None:
        """A blob's bytes, or None if it is absent or unreadable."""
        store = next((store for store in self.stores if name in store.blobs), None)
        try:
            return store.files.tree.read(store.blobs[name]) if store else None
        except UnreadableFile:
            return None

    def holds_output(self, digest: str) -> bool:
        """Whether the raw output with this digest is there, unchanged."""
        content = self.blob(digest)
        return content is not None and digest_bytes(content) == digest
