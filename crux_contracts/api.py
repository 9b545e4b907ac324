"""The Python interface, which the command line itself uses.

Each function returns a `Report`, or raises `CannotJudge` where the command would exit 2 without one.
None prints. Only `check`, `fuzz` and `derive` run anything or write anything.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Finding, Location, Report
from crux_contracts.layout import choose_layout, conventions_of
from crux_contracts.project.options import UpstreamOptions, refuse_options
from crux_contracts.report.check_cases import Case, CheckReport

__all__ = [
    "CannotJudge",
    "Case",
    "CellResult",
    "CheckReport",
    "Finding",
    "Location",
    "Report",
    "UpstreamOptions",
    "check",
    "derive",
    "fuzz",
    "gate",
    "plan",
    "validate",
]

AnyPath = str | os.PathLike[str]


def check(target: str, **options: object) -> CheckReport:
    """Test the server at a URL, or the one that a command with `{port}` starts.

    `options` are the fields of `setup.check_options.CheckOptions`. One value may stand for a list of one.
    """
    from crux_contracts import checking
    from crux_contracts.setup.check_keywords import options_from
    from crux_contracts.system.credentials import error_without_secrets

    try:
        given = options_from({**options, "target": target})
        return CheckReport.of(checking.check(given, lambda _: None, lambda *_: None))
    except CannotJudge as error:
        raise error_without_secrets(error) from None


def fuzz(target: str, **options: object) -> CheckReport:
    """Search a server for bugs with generated cases. The report's `cases` are the findings.

    `options` are `seconds`, `seed`, `max_cases`, `save`, and those of `check` that the command has too.
    """
    from crux_contracts import fuzzing
    from crux_contracts.system.credentials import error_without_secrets

    try:
        given = fuzzing.options_from({**options, "target": target})
        return CheckReport.of(fuzzing.fuzz(*given, lambda _: None, lambda *_: None))
    except CannotJudge as error:
        raise error_without_secrets(error) from None


def validate(
    root: AnyPath = ".",
    paths: Sequence[AnyPath] = (),
    *,
    profile: str | None = None,
    receipts: AnyPath | None = None,
) -> Report:
    """Check the documents at `paths` (files or folders, from `root`), or with none the whole project."""
    if paths:
        from crux_contracts.gate.documents import check_paths

        refuse_options("with paths", profile=profile, receipts=receipts)
        return check_paths(Path(root), [Path(path) for path in paths], conventions_of)
    return choose_layout(Path(root), profile=profile, receipts=_path(receipts)).validate()


def derive(
    root: AnyPath = ".", *, check: bool = False, surface: AnyPath | None = None, require_live: bool = False
) -> Report:
    """Regenerate the manifests or, with `check`, say how they differ from what would be written."""
    from crux_contracts.measure.manifests import derive as derive_manifests

    if not Path(root).is_dir():
        raise CannotJudge(f"there is no folder {root}")
    folder, file = Path(root), None if surface is None else Path(root, surface)
    return derive_manifests(
        folder, conventions_of(folder), check=check, surface_file=file, require_live=require_live
    )


def plan(
    root: AnyPath = ".",
    *,
    profile: str | None = None,
    receipts: AnyPath | None = None,
    upstream: UpstreamOptions | None = None,
) -> Report:
    """List the owed cells and how each stands. Only a contract that cannot be followed is an error."""
    return choose_layout(Path(root), upstream, profile=profile, receipts=_path(receipts)).plan()


def gate(
    root: AnyPath = ".",
    *,
    rev: str | None = None,
    profile: str | None = None,
    receipts: AnyPath | None = None,
    upstream: UpstreamOptions | None = None,
) -> Report:
    """Say whether the working tree, or the commit `rev`, may be released."""
    return choose_layout(Path(root), upstream, rev=rev, profile=profile, receipts=_path(receipts)).gate()


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
