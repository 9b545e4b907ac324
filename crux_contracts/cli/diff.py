from pathlib import Path

import click

from crux_contracts.cli.common import emit, profile_option, report_options


@click.command("diff")
@click.argument("old", metavar="REV1")
@click.argument("new", metavar="[REV2]", required=False)
@profile_option
@report_options()
def command(old: str, new: str | None, profile: str | None, output_format: str, output: Path | None) -> int:
    """List the cells that changed between two revisions, and each way the contract requires less.

    Without REV2, compare with the working folder. Exits 1 if a cell that passed now fails, or if the
    contract requires less and gives no reason.
    """
    from crux_contracts.release.diff import diff_releases

    # A commit's findings must not be shown with the working folder's lines.
    style = {"tree": None} if new else {}
    return emit(lambda: diff_releases(Path(), old, new, profile=profile), output_format, output, **style)
