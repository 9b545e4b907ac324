"""The one place that chooses a layout: native where there is a `crux.yaml`, and else aprender's.

Each command imports what it needs when it runs, so that none pays for another's start-up.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.project.options import UpstreamOptions, refuse_options
from crux_contracts.project.tree import FolderTree, has_config

if TYPE_CHECKING:
    from crux_contracts.project.files import Conventions
    from crux_contracts.project.project import Project
    from crux_contracts.release.selftest.run import Sampling
    from crux_contracts.report.detail import Examined


class Layout(Protocol):
    """The commands that work on a whole project."""

    def validate(self) -> Report: ...

    def plan(self) -> Report: ...

    def gate(self) -> Report: ...

    def examine(self) -> "Examined": ...

    def selftest(self, sampling: "Sampling") -> Report: ...


def choose_layout(
    root: Path,
    aprender: UpstreamOptions | None = None,
    *,
    rev: str | None = None,
    profile: str | None = None,
    receipts: Path | None = None,
    with_digests: bool = True,
    is_attested: bool = False,
) -> Layout:
    """`receipts` starts at `root`. A commit is always judged as native."""
    if not root.is_dir():
        raise CannotJudge(f"there is no folder {root}")
    options = aprender or UpstreamOptions()
    if rev is not None or _is_native(root):
        refuse_options("in a project with a crux.yaml, or with --rev", **vars(options))
        return NativeLayout(root, rev, profile, receipts and root / receipts, with_digests, is_attested)
    from crux_contracts.aprender.layout import AprenderLayout

    refuse_options("without a crux.yaml", profile=profile)
    return AprenderLayout(root, options if receipts is None else replace(options, receipts=str(receipts)))


def conventions_of(root: Path) -> "Conventions":
    """For the commands that do the same in both layouts: `derive`, `doctor` and `validate PATH`."""
    from crux_contracts.project.files import NATIVE

    if _is_native(root):
        return NATIVE
    from crux_contracts.aprender.layout import CONVENTIONS

    return CONVENTIONS


def _is_native(root: Path) -> bool:
    return has_config(FolderTree(root))


class NativeLayout(NamedTuple):
    root: Path
    rev: str | None
    profile: str | None
    receipts: Path | None
    with_digests: bool
    is_attested: bool

    def validate(self) -> Report:
        from crux_contracts.gate.assess import assess

        return assess(self._project(), self.profile, gate=False).report

    def plan(self) -> Report:
        from crux_contracts.gate.listing import list_cells

        return list_cells(self._project(), self.profile)

    def gate(self) -> Report:
        from crux_contracts.release.gate import assess_release

        return assess_release(
            self.root,
            rev=self.rev,
            profile=self.profile,
            receipts=self.receipts,
            with_digests=self.with_digests,
            is_attested=self.is_attested,
        ).report

    def examine(self) -> "Examined":
        from crux_contracts.gate.figures import with_releases
        from crux_contracts.release.gate import assess_release
        from crux_contracts.report.detail import Examined
        from crux_contracts.report.native_detail import NativeDetails
        from crux_contracts.report.parity import cell_series

        gated = assess_release(self.root, rev=self.rev, profile=self.profile, receipts=self.receipts)
        describe = NativeDetails(gated.results, gated.report.covered)
        figures = [one.data for one in with_releases(gated.results)]
        report = replace(gated.report, details={**gated.report.details, "figures": figures})
        return Examined(report, describe, cell_series(gated.results))

    def selftest(self, sampling: "Sampling") -> Report:
        from crux_contracts.release.selftest.run import selftest

        return selftest(self.root, sampling, profile=self.profile, receipts=self.receipts)

    def _project(self) -> "Project":
        from crux_contracts.project.project import open_project, open_receipts

        return open_project(FolderTree(self.root), open_receipts(self.receipts))
