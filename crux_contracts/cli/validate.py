from pathlib import Path

import click

from crux_contracts import api
from crux_contracts.cli.common import ALL_FORMATS, emit, profile_option, receipts_option, report_options


@click.command("validate")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@profile_option
@receipts_option
@report_options(ALL_FORMATS)
def command(
    paths: tuple[Path, ...],
    profile: str | None,
    receipts: Path | None,
    output_format: str,
    output: Path | None,
) -> int:
    """Check the documents at PATHS, each recognised by its content.

    With no path, check the project, in which each required cell must have a receipt of this version.
    A receipt of a failure is accepted here, and refused by `gate`.
    """
    return emit(
        lambda: api.validate(Path(), paths, profile=profile, receipts=receipts), output_format, output
    )
