"""Which layout a command's options mean. One that would be ignored is refused: it could be trusted."""

from dataclasses import replace
from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.project.tree import FolderTree, has_config


def upstream_options(
    root: Path,
    given: UpstreamOptions | None = None,
    *,
    rev: str | None = None,
    profile: str | None = None,
    receipts: Path | None = None,
) -> UpstreamOptions | None:
    """The options for an aprender checkout, or None for a project in our own layout."""
    if not root.is_dir():
        raise CannotJudge(f"there is no folder {root}")
    options = given or UpstreamOptions()
    if rev is not None or has_config(FolderTree(root)):
        refuse_options("in a project with a crux.yaml, or with --rev", **vars(options))
        return None
    refuse_options("without a crux.yaml", profile=profile)
    return options if receipts is None else replace(options, receipts=str(receipts))


def refuse_options(where: str, **options: object) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value is not None]:
        raise CannotJudge(f"{', '.join(given)} cannot be used {where}")
