import os
import sys
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crux_contracts.cli import derive, validate
from crux_contracts.cli.common import emit, report_options, stacked
from crux_contracts.errors import CannotJudge

if TYPE_CHECKING:
    from crux_contracts.release.hooks import Update

_where = stacked(
    click.option("--project", metavar="DIR", help="The project's folder, relative to the repository's root."),
    click.option(
        "--receipts",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="Have the hook take the receipts from this folder.",
    ),
)


@click.group("hooks")
def command() -> None:
    """Install git hooks that refuse a release tag unless the gate passes."""


@command.command()
@click.option("--server", is_flag=True, help="In a bare repository, write an `update` hook.")
@_where
@report_options()
def install(
    server: bool, project: str | None, receipts: Path | None, output_format: str, output: Path | None
) -> int:
    """Write a pre-push hook that gates each release tag.

    Each tag is judged at its own commit. An existing hook is kept, and still runs. Branches and other tags
    are left alone. With husky, the hook goes into .husky/, to be committed.
    """
    from crux_contracts.release import hooks

    return emit(
        lambda: hooks.install(Path(), server=server, project=project, receipts=receipts),
        output_format,
        output,
    )


@command.command("pre-push", hidden=True)
@_where
@click.argument("remote", nargs=-1, expose_value=False)
def pre_push(project: str | None, receipts: Path | None) -> int:
    """What the pre-push hook runs."""
    from crux_contracts.release.hooks import read_updates

    return _judge(read_updates(os.fsdecode(sys.stdin.buffer.read())), project, receipts)


@command.command(hidden=True)
@_where
@click.argument("ref")
@click.argument("old", expose_value=False)
@click.argument("new")
def update(project: str | None, receipts: Path | None, ref: str, new: str) -> int:
    """What the update hook runs."""
    from crux_contracts.release.hooks import Update

    return _judge([Update(ref, new)], project, receipts)


_projects = click.option(
    "--project",
    "named",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)


@command.command("derive", hidden=True, params=[*derive.command.params])
@_projects
@click.pass_context
def derive_each(context: click.Context, /, named: tuple[Path, ...], **options: Any) -> int:
    """What the pre-commit hook crux-derive-check runs: `derive`, in each project."""
    from crux_contracts.release.commit_hooks import project_folders

    return max(
        _run_in(folder, context, derive.command, options) for folder in named or project_folders(Path())
    )


@command.command("validate", hidden=True, params=[*validate.command.params])
@_projects
@click.pass_context
def validate_each(
    context: click.Context, /, named: tuple[Path, ...], paths: tuple[Path, ...], **options: Any
) -> int:
    """What the pre-commit hook crux-validate runs: `validate`, in the project of each file."""
    from crux_contracts.release.commit_hooks import documents_by_project, project_folders

    folders = named or project_folders(Path())
    work = documents_by_project(folders, paths) if paths else {folder: [] for folder in folders}
    statuses = [
        _run_in(folder, context, validate.command, {**options, "paths": own}) for folder, own in work.items()
    ]
    return max(statuses, default=0)


def _run_in(folder: Path, context: click.Context, other: click.Command, options: dict[str, Any]) -> int:
    if folder.parts:
        click.echo(f"in {folder}:", err=True)
    with chdir(folder):
        status: int = context.invoke(other, **options)
    return status


def _judge(updates: "list[Update]", project: str | None, receipts: Path | None) -> int:
    from crux_contracts.release.hooks import judge_push
    from crux_contracts.system.git import Repository

    git_dir = os.environ.get("GIT_DIR")
    repository = Repository(Path(git_dir).resolve(), None) if git_dir else Repository.find(Path())
    if repository is None:
        raise CannotJudge("this folder is in no git repository")
    status = 0
    for tag, report, tree in judge_push(repository.at(project or ""), updates, receipts):
        click.echo(f"crux-contracts: release tag {tag}" + (f" at {tree.commit[:12]}" if tree else ""))
        status = max(status, emit(lambda: report, "text", None, tree=tree, command="gate"))  # noqa: B023
    return status
