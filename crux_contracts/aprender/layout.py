"""A checkout with no `crux.yaml`: what is taken for granted there, and what each command does."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from crux_contracts.findings import Report
from crux_contracts.project import paths
from crux_contracts.project.files import Conventions, Files
from crux_contracts.project.options import UpstreamOptions, refuse_options
from crux_contracts.project.tree import FolderTree, Tree

if TYPE_CHECKING:
    from crux_contracts.model.config import Subject
    from crux_contracts.release.selftest.run import Sampling
    from crux_contracts.report.detail import Examined

_SNAPSHOTS = "evidence/release/surface"
_SNAPSHOT = re.compile(rf"{_SNAPSHOTS}/([0-9]+)\.([0-9]+)\.([0-9]+)([-+][\w.+-]+)?\.json")


class AprenderConventions(Conventions):
    engines = ("llama.cpp", "ollama", "hf", "llamafile")
    # Receipts are judged only for a release that is named, so no block counts them.
    blocks = ("surface", "correspondence", "supported")
    is_whole = False

    def subject(self) -> "Subject":
        from crux_contracts.model.config import Subject

        return Subject(name="apr", surface=["surface", "--json"])

    def snapshot_path(self, tree: Tree, version: str | None = None) -> str:
        """There is one snapshot for each version. Without a `version`, the newest."""
        if tree.exists(paths.SURFACE):
            return paths.SURFACE
        if version is not None:
            path = f"{_SNAPSHOTS}/{version}.json"
            return path if _SNAPSHOT.fullmatch(path) else paths.SURFACE
        found = filter(None, map(_SNAPSHOT.fullmatch, tree.files(_SNAPSHOTS)))
        newest = max(found, key=_precedence, default=None)
        return newest[0] if newest else paths.SURFACE


def _precedence(file: re.Match[str]) -> tuple[list[int], bool, list[str]]:
    suffix = file[4] or ""
    parts = [part.zfill(20) if part.isdigit() else part for part in suffix.split(".")]
    return [int(file[number]) for number in (1, 2, 3)], not suffix.startswith("-"), parts


CONVENTIONS = AprenderConventions()


class AprenderLayout:
    """Each command imports what it needs, since `validate FILE` and `derive` want only the conventions."""

    def __init__(self, root: Path, options: UpstreamOptions) -> None:
        self._root = root
        self._options = options
        self._files = Files(FolderTree(root), CONVENTIONS)

    def validate(self) -> Report:
        from crux_contracts.aprender.gate import validate_checkout

        refuse_options("without a crux.yaml", receipts=self._options.receipts)
        return validate_checkout(self._files)

    def plan(self) -> Report:
        from crux_contracts.aprender.gate import list_release

        return list_release(self._files, self._options)

    def gate(self) -> Report:
        from crux_contracts.aprender.gate import gate_release

        return gate_release(self._files, self._options)

    def examine(self) -> "Examined":
        from crux_contracts.aprender.detail import AprenderDetails
        from crux_contracts.aprender.gate import judge_release
        from crux_contracts.report.detail import Examined

        judged = judge_release(self._files, self._options)
        return Examined(judged.report, AprenderDetails(judged.cells))

    def selftest(self, sampling: "Sampling") -> Report:
        from crux_contracts.aprender.selftest import selftest

        return selftest(self._root, CONVENTIONS, sampling, self._options)
