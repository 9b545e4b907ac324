from pathlib import Path

import click

from crux_contracts import api
from crux_contracts.cli.common import emit, report_options
from crux_contracts.cli.release_options import release_options


@click.command("plan")
@release_options
@report_options()
def command(
    profile: str | None,
    receipts: Path | None,
    output_format: str,
    output: Path | None,
    **aprender: str | None,
) -> int:
    """List the cells that the release needs, the state of each, and the time left for each host.

    Text gives a summary by host and verb; JSON lists every cell.
    """
    options = api.UpstreamOptions(**aprender)
    return emit(lambda: api.plan(profile=profile, receipts=receipts, upstream=options), output_format, output)
