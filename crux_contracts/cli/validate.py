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

    With no path, check the whole project, including that the current version has a true receipt for every
    cell of its profile. An honestly recorded failure is valid evidence; a missing cell is not.
    """
    return emit(
        lambda: api.validate(Path(), paths, profile=profile, receipts=receipts), output_format, output
    )
