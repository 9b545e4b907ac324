from pathlib import Path

import click

from crux_contracts.cli.common import emit, report_options


@click.command("derive")
@click.option("--check", is_flag=True, help="Write nothing; name what is missing, extra and changed.")
@click.option(
    "--surface",
    "surface_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Take the surface from this file, and do not run the subject.",
)
@click.option("--require-live", is_flag=True, help="Exit 2 if the subject is not installed.")
@report_options()
def command(
    check: bool, surface_file: Path | None, require_live: bool, output_format: str, output: Path | None
) -> int:
    """Update the files that follow your program's commands (its surface) and your documents.

    Writes surface.json, verb-correspondence.yaml, surface-ratchet.json, supported.yaml and the generated
    blocks in Markdown. Your mappings, reasons and comments are kept. If the program is not installed, the
    stored surface.json is used, with a warning.
    """
    from crux_contracts.api import derive

    return emit(
        lambda: derive(check=check, surface=surface_file, require_live=require_live),
        output_format,
        output,
    )
