"""Typed documents from a tree, each read once. What is wrong with them gathers in `findings`."""

from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from crux_contracts.documents.document import Document
from crux_contracts.documents.reader import read_documents
from crux_contracts.errors import CannotJudge, UnreadableFile
from crux_contracts.findings import Finding, Location
from crux_contracts.model.parse import Loaded, parse
from crux_contracts.project import paths
from crux_contracts.project.tree import Tree, TypedPaths
from crux_contracts.system.headroom import require_headroom

if TYPE_CHECKING:
    from crux_contracts.model.config import Subject

M = TypeVar("M", bound=BaseModel)


class Conventions:
    """What a layout takes for granted. These are the native ones, and `crux.yaml` says the rest."""

    engines: tuple[str, ...] = ()
    """The comparators, where no file names any."""
    blocks: tuple[str, ...] = ("surface", "correspondence", "supported", "receipts")
    is_whole = True
    """Whether a snapshot or a cited document that is absent is a fault, and not merely kept elsewhere."""

    def subject(self) -> "Subject":
        """The subject, where no `crux.yaml` names one."""
        raise CannotJudge(f"there is no {paths.CONFIG} here")

    def snapshot_path(self, tree: Tree, version: str | None = None) -> str:
        return paths.SURFACE


NATIVE = Conventions()


class Files:
    def __init__(self, tree: Tree, conventions: Conventions = NATIVE) -> None:
        self.tree = tree
        self.conventions = conventions
        self.findings: list[Finding] = []
        self._documents: dict[str, list[Document]] = {}
        self._loaded: dict[tuple[str, type[BaseModel]], list[Loaded[Any]]] = {}

    def find(self, path: str) -> str | None:
        """`path` if it exists, else its `.yml` twin if that does. Both at once is a finding."""
        twin = path.removesuffix(".yaml") + ".yml" if path.endswith(".yaml") else path
        found = [name for name in dict.fromkeys((path, twin)) if self.tree.exists(name)]
        if len(found) > 1:
            finding = Finding("file-twice", f"{twin} stands beside {path}, and is not read", Location(twin))
            if finding not in self.findings:
                self.findings.append(finding)
        return next(iter(found), None)

    def is_malformed(self, path: str, model: type[M]) -> bool:
        return self.find(path) is not None and self.load(path, model) is None

    def documents(self, path: str) -> list[Document]:
        """The readable documents of a file: one, or one for each line of JSONL."""
        if path not in self._documents:
            try:
                documents, findings = read_documents(path, self.tree.read(path))
            except UnreadableFile as error:
                finding = Finding("file-unreadable", error.message, Location(path), hint=error.hint)
                documents, findings = [], [finding]
            self._documents[path] = documents
            self.findings += findings
        return self._documents[path]

    def load_all(self, path: str, model: type[M]) -> list[Loaded[M]]:
        """The well-formed documents of a file."""
        if (path, model) not in self._loaded:
            documents = self.documents(path)
            require_headroom()
            parsed = [parse(document, model) for document in documents]
            self._loaded[path, model] = [loaded for loaded, _ in parsed if loaded is not None]
            self.findings += [finding for _, findings in parsed for finding in findings]
        return self._loaded[path, model]

    def load(self, path: str, model: type[M]) -> Loaded[M] | None:
        """A YAML or JSON file's document. None if it is malformed (a finding) or absent (no finding)."""
        found = self.find(path)
        return next(iter(self.load_all(found, model)), None) if found else None


def typed_files(*required: str) -> Files:
    """Raises `CannotJudge` if one of `required` is no file."""
    tree = TypedPaths()
    for path in required:
        if not tree.exists(path):
            raise CannotJudge(f"there is no file {path}")
    return Files(tree)
