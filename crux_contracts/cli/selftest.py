from pathlib import Path

import click

from crux_contracts import api
from crux_contracts.cli.common import emit, report_options
from crux_contracts.cli.release_options import release_options
from crux_contracts.findings import Report
from crux_contracts.layout import choose_layout


@click.command("selftest")
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses what is damaged.")
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    default=2,
    show_default=True,
    help="How many damages of each kind to try.",
)
@release_options
@report_options()
def command(
    seed: int,
    samples: int,
    profile: str | None,
    receipts: Path | None,
    output_format: str,
    output: Path | None,
    **aprender: str | None,
) -> int:
    """Damage a copy of the project, one change at a time, and name any damage that raises no new finding.

    The copy is held in memory. Nothing is run and nothing is written, and the gate need not pass first.
    """
    from crux_contracts.release.selftest.run import Sampling

    def produce() -> Report:
        layout = choose_layout(Path(), api.UpstreamOptions(**aprender), profile=profile, receipts=receipts)
        return layout.selftest(Sampling(seed, samples))

    return emit(produce, output_format, output)
