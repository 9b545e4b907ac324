"""`crux-contracts parity`"""

from pathlib import Path
from typing import Literal

import click

from crux_contracts.cli.common import emit, models_option, profile_option, report_options
from crux_contracts.project.paths import THRESHOLDS

_thresholds_option = click.option(
    "--thresholds", metavar="FILE", default=THRESHOLDS, show_default=True, help="The thresholds file."
)


@click.group("parity")
def command() -> None:
    """Record or judge numerical parity, or calibrate its thresholds."""


@command.command()
@click.argument("records", metavar="RECORD...", nargs=-1, required=True)
@_thresholds_option
@click.option("--model", metavar="NAME", help="Refuse a record of any other model.")
@report_options()
def judge(
    records: tuple[str, ...], thresholds: str, model: str | None, output_format: str, output: Path | None
) -> int:
    """Recompute the verdict of parity records from their figures.

    Records of one model from several hosts must also agree with each other.
    """
    from crux_contracts.parity.commands import judge_parity

    return emit(
        lambda: judge_parity(records, thresholds, model), output_format, output, command="parity judge"
    )


@command.command()
@click.option(
    "--good", metavar="PATH", multiple=True, required=True, help="A known-good record, or a folder."
)
@click.option("--bad", metavar="PATH", multiple=True, required=True, help="A known-bad record, or a folder.")
@click.option(
    "--model", metavar="NAME", help="The entry's name, if not that of the good records' model file."
)
@click.option(
    "--metric",
    "metrics",
    type=click.Choice(("cosine", "kl")),
    multiple=True,
    help="The figure to put a limit on. Give it twice for both. An entry's existing limits are renewed too, "
    "and a new entry gets cosine by default.",
)
@_thresholds_option
@click.option("--write", is_flag=True, help="Put the threshold and its basis in the thresholds file.")
@report_options()
def calibrate(
    good: tuple[str, ...],
    bad: tuple[str, ...],
    model: str | None,
    metrics: tuple[Literal["cosine", "kl"], ...],
    thresholds: str,
    write: bool,
    output_format: str,
    output: Path | None,
) -> int:
    """Propose a threshold from at least five good and five bad records."""
    from crux_contracts.parity.commands import calibrate as run

    return emit(
        lambda: run(good, bad, thresholds, model=model, metrics=metrics, write=write),
        output_format,
        output,
        command="parity calibrate",
    )


@command.command()
@click.argument("cell")
@click.option(
    "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The record to write."
)
@click.option(
    "--file",
    "stand_in",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run this file, such as a damaged copy, in place of the cell's own.",
)
@models_option
@profile_option
def record(
    cell: str, output: Path, stand_in: Path | None, model_folders: tuple[Path, ...], profile: str | None
) -> int:
    """Run a parity cell once, and write a record to calibrate with. No receipt is made."""
    from crux_contracts.measure.parity_record import record_parity
    from crux_contracts.report.printable import one_line

    figures = record_parity(
        Path(), cell, output, profile=profile, model_folders=model_folders, stand_in=stand_in
    )
    click.echo(one_line(f"wrote {output}: {figures}"), err=True)
    return 0
