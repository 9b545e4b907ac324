from pathlib import Path

import click

from crux_contracts.cli.common import emit, report_options


@click.command("doctor")
@report_options()
def command(output_format: str, output: Path | None) -> int:
    """Check the engines and the mappings on this machine.

    Says what is missing and how to get it, compares each engine's version with its pin, and checks that each
    engine has the binaries, subcommands and flags that verb-correspondence.yaml names.
    """
    from crux_contracts.layout import conventions_of
    from crux_contracts.setup.doctor.run import doctor

    return emit(lambda: doctor(Path(), conventions_of(Path())), output_format, output)
