from functools import cache
from pathlib import Path

import click

from crux_contracts.cli.common import BASIC_FORMATS, emit, profile_option, report_options


@click.command("diff")
@click.argument("old", metavar="REV1")
@click.argument("new", metavar="[REV2]", required=False)
@profile_option
@report_options((*BASIC_FORMATS, "markdown", "html"))
def command(old: str, new: str | None, profile: str | None, output_format: str, output: Path | None) -> int:
    """Show what changed between two revisions: cells, figures, commands, flags and what is required.

    Without REV2, compare with the working folder. Exits 1 if a cell that passed now fails, or if the
    contract requires less and gives no reason.
    """
    from crux_contracts.release.diff import diff_releases
    from crux_contracts.report.diff import examine

    examined = cache(lambda: examine(diff_releases(Path(), old, new, profile=profile)))
    # A commit's findings must not be shown with the working folder's lines.
    style = {"tree": None} if new else {}
    return emit(
        lambda: examined().report,
        output_format,
        output,
        describe=lambda cell: examined().describe(cell),
        **style,
    )
