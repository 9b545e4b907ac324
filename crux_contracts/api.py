"""The Python interface, which the command line itself uses.

Each function returns a `Report`, or raises `CannotJudge` where the command would exit 2 without one.
Only `derive` runs anything or writes anything.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Finding, Location, Report
from crux_contracts.project import paths as conventional
from crux_contracts.project.options import UpstreamOptions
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

        _refuse_options("with paths", profile=profile, receipts=receipts)
        return check_paths(_folder(root), [Path(path) for path in paths])
    if not is_own_layout(root):
        from crux_contracts.check.upstream import validate_upstream

        _refuse_options("without a crux.yaml", profile=profile, receipts=receipts)
        return validate_upstream(_files(root))
    from crux_contracts.check.project import assess

    return assess(_project(root, receipts), profile, gate=False).report


def derive(
    root: AnyPath = ".", *, check: bool = False, surface: AnyPath | None = None, require_live: bool = False
) -> Report:
    """Regenerate the manifests or, with `check`, say how they differ from what would be written."""
    from crux_contracts.measure.manifests import derive as derive_manifests

    surface_file = None if surface is None else Path(root, surface)
    return derive_manifests(_folder(root), check=check, surface_file=surface_file, require_live=require_live)


def plan(
    root: AnyPath = ".",
    *,
    profile: str | None = None,
    receipts: AnyPath | None = None,
    upstream: UpstreamOptions | None = None,
) -> Report:
    """List the owed cells and how each stands. Only a contract that cannot be followed is an error."""
    if not is_own_layout(root):
        from crux_contracts.check.upstream import plan_upstream

        return plan_upstream(_files(root), upstream_options(upstream, receipts, profile=profile))
    from crux_contracts.check.listing import list_cells

    _refuse_upstream(upstream)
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
    if rev is None and not is_own_layout(root):
        from crux_contracts.check.upstream import gate_upstream

        return gate_upstream(_files(root), upstream_options(upstream, receipts, profile=profile))
    from crux_contracts.release.gate import gate_release

    _refuse_upstream(upstream)
    return gate_release(_folder(root), rev=rev, profile=profile, receipts=_receipts_folder(root, receipts))


def is_own_layout(root: AnyPath) -> bool:
    """Whether the folder has a `crux.yaml`. Without one it is read as an aprender checkout."""
    tree = FolderTree(_folder(root))
    return tree.exists(conventional.CONFIG) or tree.exists(conventional.CONFIG.replace(".yaml", ".yml"))


def upstream_options(
    given: UpstreamOptions | None, receipts: AnyPath | None, **ours: object
) -> UpstreamOptions:
    _refuse_options("without a crux.yaml", **ours)
    options = given or UpstreamOptions()
    return options if receipts is None else replace(options, receipts=os.fspath(receipts))


def _folder(path: AnyPath) -> Path:
    if not Path(path).is_dir():
        raise CannotJudge(f"there is no folder {os.fspath(path)}")
    return Path(path)


def _receipts_folder(root: AnyPath, receipts: AnyPath | None) -> Path | None:
    return None if receipts is None else _folder(Path(root, receipts))


def _files(root: AnyPath) -> "Files":
    from crux_contracts.project.files import Files

    return Files(FolderTree(Path(root)))


def _project(root: AnyPath, receipts: AnyPath | None) -> "Project":
    from crux_contracts.project.project import open_project

    outside = _receipts_folder(root, receipts)
    return open_project(FolderTree(Path(root)), FolderTree(outside) if outside else None)


def _refuse_upstream(options: UpstreamOptions | None) -> None:
    _refuse_options("in a project with a crux.yaml, or with --rev", **vars(options or UpstreamOptions()))


def _refuse_options(where: str, **options: object) -> None:
    """An option that would be ignored could make someone trust a check that never ran."""
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value is not None]:
        raise CannotJudge(f"{', '.join(given)} cannot be used {where}")
