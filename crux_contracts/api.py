"""The Python interface, which the command line itself uses.

Each function returns a `Report`, or raises `CannotJudge` where the command would exit 2 without one.
Only `derive` runs anything or writes anything.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Finding, Location, Report
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.project.selection import refuse_options, upstream_options
from crux_contracts.project.tree import FolderTree

if TYPE_CHECKING:
    from crux_contracts.project.files import Files
    from crux_contracts.project.project import Project

__all__ = [
    "CannotJudge",
    "CellResult",
    "Finding",
    "Location",
    "Report",
    "UpstreamOptions",
    "derive",
    "gate",
    "plan",
    "validate",
]

AnyPath = str | os.PathLike[str]


def validate(
    root: AnyPath = ".",
    paths: Sequence[AnyPath] = (),
    *,
    profile: str | None = None,
    receipts: AnyPath | None = None,
) -> Report:
    """Check the documents at `paths` (files or folders, from `root`), or with none the whole project."""
    if paths:
        from crux_contracts.check.named import check_paths

        refuse_options("with paths", profile=profile, receipts=receipts)
        return check_paths(Path(root), [Path(path) for path in paths])
    if upstream_options(Path(root), profile=profile):
        from crux_contracts.aprender.layout import validate_checkout

        refuse_options("without a crux.yaml", receipts=receipts)
        return validate_checkout(_files(root))
    from crux_contracts.check.project import assess

    return assess(_project(root, receipts), profile, gate=False).report


def derive(
    root: AnyPath = ".", *, check: bool = False, surface: AnyPath | None = None, require_live: bool = False
) -> Report:
    """Regenerate the manifests or, with `check`, say how they differ from what would be written."""
    from crux_contracts.measure.manifests import derive as derive_manifests

    if not Path(root).is_dir():
        raise CannotJudge(f"there is no folder {root}")
    surface_file = _below(root, surface)
    return derive_manifests(Path(root), check=check, surface_file=surface_file, require_live=require_live)


def plan(
    root: AnyPath = ".",
    *,
    profile: str | None = None,
    receipts: AnyPath | None = None,
    upstream: UpstreamOptions | None = None,
) -> Report:
    """List the owed cells and how each stands. Only a contract that cannot be followed is an error."""
    if options := upstream_options(Path(root), upstream, profile=profile, receipts=_below("", receipts)):
        from crux_contracts.aprender.gate import list_release

        return list_release(_files(root), options)
    from crux_contracts.check.listing import list_cells

    return list_cells(_project(root, receipts), profile)


def gate(
    root: AnyPath = ".",
    *,
    rev: str | None = None,
    profile: str | None = None,
    receipts: AnyPath | None = None,
    upstream: UpstreamOptions | None = None,
) -> Report:
    """Say whether the working tree, or the commit `rev`, may be released."""
    as_typed = _below("", receipts)
    if options := upstream_options(Path(root), upstream, rev=rev, profile=profile, receipts=as_typed):
        from crux_contracts.aprender.gate import gate_release

        return gate_release(_files(root), options)
    from crux_contracts.release.gate import assess_release

    return assess_release(Path(root), rev=rev, profile=profile, receipts=_below(root, receipts)).report


def _below(root: AnyPath, path: AnyPath | None) -> Path | None:
    return None if path is None else Path(root, path)


def _files(root: AnyPath) -> "Files":
    from crux_contracts.project.files import Files

    return Files(FolderTree(Path(root)))


def _project(root: AnyPath, receipts: AnyPath | None) -> "Project":
    from crux_contracts.project.project import open_project, open_receipts

    return open_project(FolderTree(Path(root)), open_receipts(_below(root, receipts)))
