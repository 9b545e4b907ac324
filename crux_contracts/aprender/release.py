"""A release in aprender's layout: its ladders, its context rungs, and the receipts that its flags name."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ValidationError

from crux_contracts.aprender.formats import (
    DogfoodReceipt,
    KernelReceipt,
    LadderContract,
    Stamped,
    TokenizerReceipt,
)
from crux_contracts.aprender.host_receipt import HostReceipt
from crux_contracts.documents.document import Document, Malformed
from crux_contracts.documents.text import decode
from crux_contracts.errors import CannotJudge, UnreadableFile
from crux_contracts.findings import Finding, Location
from crux_contracts.model.context_rungs import ContextRungs
from crux_contracts.model.parse import Loaded, parse
from crux_contracts.model.surface import Surface
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.project.tree import FolderTree

if TYPE_CHECKING:
    from crux_contracts.aprender.crux.formats import CruxReceipt

M = TypeVar("M", bound=BaseModel)

_LADDER_KEY = re.compile(r"""(?:^|[{,])[ \t]*["']?ladder["']?[ \t]*:""", re.MULTILINE)
_ROW_LISTS = ("cells", "rows", "inventory", "dispatch")


class Release:
    """Each document is read when first asked for. Raises `CannotJudge` unless a release is named."""

    def __init__(self, files: Files, options: UpstreamOptions) -> None:
        self.files = files
        self.options = options
        self._outside: list[Files] = []
        self._findings: list[Finding] = []
        if not (options.release_version or "").strip() or options.release_commit is None:
            raise self._unnamed()
        self.version = options.release_version or ""
        self.commit = _full_commit("--release-commit", options.release_commit)
        self.receipts_commit = self.commit
        if options.receipts_commit is not None:
            self.receipts_commit = _full_commit("--receipts-commit", options.receipts_commit)
        self.host_folder = options.receipts or f"evidence/dogfood/models/{self.version}"
        self.kernel_folder = options.kernel_receipts or f"evidence/dogfood/kernels/{self.version}"
        self.tokenizer_folder = options.tokenizer_receipts or f"evidence/dogfood/tokenizer/{self.version}"
        self.crux_folder = options.crux_receipts or f"evidence/crux/{self.version}"
        if not (self.ladders or self.findings or self.host_receipts):
            raise no_project()

    @property
    def findings(self) -> list[Finding]:
        """What was wrong with the files read so far."""
        return [
            finding for source in (self.files, *self._outside) for finding in source.findings
        ] + self._findings

    def is_fresh(self, receipt: Stamped) -> bool:
        return receipt.version == self.version and receipt.apr_sha == self.receipts_commit

    @cached_property
    def ladders(self) -> list[Loaded[LadderContract]]:
        """Every `ladder:` block. Contracts are many, so only those that may hold one are parsed."""
        found = []
        for path in self.files.tree.files(paths.CONTRACTS):
            if path.lower().endswith((".yaml", ".yml")) and self._may_hold_ladder(path):
                documents = self.files.documents(path)
                if any(isinstance(each.data, dict) and "ladder" in each.data for each in documents):
                    found += self.files.load_all(path, LadderContract)
        return found

    @cached_property
    def context_rungs(self) -> Loaded[ContextRungs] | None:
        return self.files.load(paths.CONTEXT_RUNGS, ContextRungs)

    @cached_property
    def surface(self) -> Loaded[Surface] | None:
        if self.options.surface is None:
            return None
        files, path = self._reach(self.options.surface, is_folder=False)
        if not files.tree.exists(path):
            raise CannotJudge(f"--surface: there is no file {self.options.surface}")
        return files.load(path, Surface)

    @cached_property
    def dogfood_receipt(self) -> Loaded[DogfoodReceipt] | None:
        if self.options.dogfood_receipt is None:
            return None
        files, path = self._reach(self.options.dogfood_receipt, is_folder=False)
        return files.load(path, DogfoodReceipt)

    @cached_property
    def host_receipts(self) -> list[Loaded[HostReceipt]]:
        found = self._documents(self.options.receipts, self.host_folder)
        return self._receipts(found, HostReceipt, "apr-model-ladder-receipt")

    @cached_property
    def kernel_receipts(self) -> list[Loaded[KernelReceipt]]:
        found = self._documents(self.options.kernel_receipts, self.kernel_folder)
        return self._receipts(found, KernelReceipt, "apr-kernel-diff-receipt")

    @cached_property
    def tokenizer_receipts(self) -> list[Loaded[TokenizerReceipt]]:
        found = self._documents(self.options.tokenizer_receipts, self.tokenizer_folder)
        return self._receipts(found, TokenizerReceipt, "apr-tokenizer-parity-receipt")

    @cached_property
    def crux_receipts(self) -> "list[Loaded[CruxReceipt]]":
        from crux_contracts.aprender.crux.formats import CruxReceipt

        found = self._documents(self.options.crux_receipts, self.crux_folder, subfolders=False)
        return self._receipts(found, CruxReceipt, "crux-inference-receipt")

    def _unnamed(self) -> CannotJudge:
        if not (self.ladders or self.findings):
            return no_project()
        return CannotJudge(
            f"no release is named, and without {paths.CONFIG} none can be worked out",
            "Pass --release-version VERSION and --release-commit SHA.",
        )

    def _may_hold_ladder(self, path: str) -> bool:
        if "ladder" in posixpath.basename(path):
            return True
        try:
            text = decode(self.files.tree.read(path))
        except (UnreadableFile, Malformed):
            return True
        return "ladder" in text and _LADDER_KEY.search(text) is not None

    def _documents(self, typed: str | None, default: str, *, subfolders: bool = True) -> Iterator[Document]:
        """The JSON files of a folder. Only a folder that the user typed may lie outside the project."""
        files, folder = self._reach(typed, is_folder=True) if typed else (self.files, default)
        listed = files.tree.files(folder)
        if typed and not listed and files.tree.exists(folder):
            raise CannotJudge(f"{typed} is not a folder", "Name the folder that holds the receipts.")
        for path in listed:
            parent, name = posixpath.split(path)
            # `._name.json` is what macOS leaves in an archive beside each file.
            if (
                name.lower().endswith(".json")
                and not name.startswith("._")
                and (subfolders or parent == folder)
            ):
                yield from files.documents(path)

    def _receipts(self, documents: Iterable[Document], model: type[M], family: str) -> list[Loaded[M]]:
        return [loaded for document in documents if (loaded := self._receipt(document, model, family))]

    def _receipt(self, document: Document, model: type[M], family: str) -> Loaded[M] | None:
        data = document.data if isinstance(document.data, dict) else {}
        # Whatever has rows may be a receipt that says something failed, so it is never merely a stray.
        if not str(data.get("schema")).startswith(family) and not any(key in data for key in _ROW_LISTS):
            message = f"{document.file} is not of the format {family}, and was not read"
            self._findings.append(Finding("receipt-foreign", message, Location(document.file), "warning"))
            return None
        loaded, findings = parse(document, model)
        self._findings += findings
        return loaded or _salvaged(document, model)

    def _reach(self, typed: str, *, is_folder: bool) -> tuple[Files, str]:
        """The files that hold a path given by flag, and its name among them."""
        tree, path = self.files.tree, posixpath.normpath(typed)
        if isinstance(tree, FolderTree):
            target = Path(os.path.realpath(tree.root / typed))
            if target.is_relative_to(tree.root):
                return self.files, "/".join(target.relative_to(tree.root).parts)
        elif posixpath.isabs(path) or path.partition("/")[0] == "..":
            target = Path(os.path.realpath(typed))
        else:
            return self.files, path
        self._outside.append(Files(_NamedTree(path, target, is_folder=is_folder)))
        return self._outside[-1], path


def no_project() -> CannotJudge:
    return CannotJudge(
        f"nothing to check: there is no {paths.CONFIG} here, and no ladder in {paths.CONTRACTS}/",
        "Run in a project's root (or pass -C DIR), or start one with `crux-contracts init`.",
    )


def _full_commit(flag: str, typed: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{40}", typed):
        raise CannotJudge(
            f"{flag} takes all 40 hexadecimal digits, not `{typed}`", "`git rev-parse` gives them."
        )
    return typed.lower()


def _salvaged(document: Document, model: type[M]) -> Loaded[M] | None:
    """The receipt without the malformed fields of its rows, so that one bad value fails one cell, not all.

    Each such field is already an error, and what is absent never passes.
    """
    try:
        model.model_validate(document.data)
    except ValidationError as error:
        places = {mistake["loc"][:3] for mistake in error.errors(include_url=False, include_input=False)}
    if not all(len(place) == 3 and place[0] in _ROW_LISTS for place in places):
        return None
    data = {**document.data, **{name: list(document.data[name]) for name in {place[0] for place in places}}}
    for name, index, field in places:
        data[name][index] = {key: value for key, value in data[name][index].items() if key != field}
    return parse(replace(document, data=data), model)[0]


class _NamedTree:
    """A folder or one file outside the project, under the name that the user typed for it."""

    def __init__(self, name: str, target: Path, *, is_folder: bool) -> None:
        self._name = name
        self._start = "." if is_folder else target.name
        self._tree = FolderTree(target if is_folder else target.parent)

    def exists(self, path: str) -> bool:
        return self._tree.exists(self._inner(path))

    def read(self, path: str) -> bytes:
        return self._tree.read(self._inner(path))

    def files(self, folder: str = "") -> list[str]:
        return [posixpath.join(self._name, path) for path in self._tree.files(self._inner(folder))]

    def _inner(self, path: str) -> str:
        return posixpath.normpath(f"{self._start}/{path.removeprefix(self._name)}")
