"""`crux-contracts measure`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from crux_contracts.cli.common import (
    emit,
    jobs_option,
    models_option,
    profile_option,
    project_root,
    report_options,
    show_progress,
)
from crux_contracts.findings import Report

if TYPE_CHECKING:
    from crux_contracts.measure.progress import Progress


@click.command("measure")
@click.option(
    "--host", "hosts", metavar="NAME", multiple=True, help="Which host of crux.yaml this machine is."
)
@click.option(
    "--model", "models", metavar="NAME", multiple=True, help="Only this model: entry, file or digest."
)
@click.option("--verb", "verbs", metavar="VERB", multiple=True, help="Only this verb.")
@click.option("--cell", "cells", metavar="ID", multiple=True, help="Only this cell; `*` matches any text.")
@click.option(
    "--shard", metavar="I/N", help="Only part I of N, split by model, in a receipts file of its own."
)
@profile_option
@click.option("--version", metavar="VERSION", help="The version being released. It is written to crux.yaml.")
@click.option("--again", is_flag=True, help="Measure up-to-date cells too, and run the comparators again.")
@models_option
@click.option(
    "--receipts",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write to this folder in place of evidence/.",
)
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option(
    "--worker-wait",
    metavar="SECONDS",
    type=click.IntRange(0, 86400),
    help="With --scheduler: how long a host may be without a worker.  [default: 60]",
)
@report_options()
def command(
    hosts: tuple[str, ...],
    models: tuple[str, ...],
    verbs: tuple[str, ...],
    cells: tuple[str, ...],
    shard: str | None,
    profile: str | None,
    version: str | None,
    again: bool,
    model_folders: tuple[Path, ...],
    receipts: Path | None,
    jobs: int | None,
    scheduler: str | None,
    worker_wait: int | None,
    output_format: str,
    output: Path | None,
) -> int:
    """Run each required cell that has no up-to-date receipt.

    Exits 0 when every selected cell is measured, even as a failure, and 1 when some could not be.
    You can stop it at any time, and run it again to continue.
    """
    if scheduler is None and worker_wait is not None:
        raise click.UsageError("--worker-wait goes with --scheduler")
    if scheduler is not None and model_folders:
        raise click.UsageError("with --scheduler, each worker finds its models through its own CRUX_MODELS")
    if scheduler is not None and jobs is not None:
        raise click.UsageError(
            "with --scheduler, each worker is one job; start more workers in place of --jobs"
        )

    def produce() -> Report:
        from crux_contracts.measure.runner import WORKER_WAIT_S, Options, measure
        from crux_contracts.measure.selection import Selection, Shard

        selection = Selection(hosts, models, verbs, cells, None if shard is None else Shard.parse(shard))
        wait_s = WORKER_WAIT_S if worker_wait is None else worker_wait
        options = Options(
            selection,
            profile,
            again,
            model_folders,
            receipts,
            scheduler,
            wait_s,
            version=version,
            jobs=jobs,
            say=show_progress,
        )
        return measure(project_root(), options, _show)

    return emit(produce, output_format, output, command="measure")


def _show(progress: "Progress") -> None:
    from crux_contracts.gate.time_estimate import duration

    line = f"{progress.fraction} {progress.verdict or progress.engine:<9} {progress.cell}"
    if progress.seconds_left >= 1:
        line += f"  ({duration(progress.seconds_left)} left)"
    if progress.why:
        line += f": {progress.why[:300]}"
    show_progress(line)
