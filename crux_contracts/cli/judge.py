"""`crux-contracts judge`"""

from pathlib import Path

import click

from crux_contracts.cli.common import emit, report_options


@click.command("judge")
@click.argument("file")
@click.option("--prompts", metavar="FILE", help="The prompt set, if not `prompts.json` beside a manifest.")
@report_options()
def command(file: str, prompts: str | None, output_format: str, output: Path | None) -> int:
    """Recompute the verdicts of a CRUX receipt, a manifest, or a receipts file of this project.

    Programs in the replies are run again, in a sandbox.
    """
    from crux_contracts.aprender.crux.judge import rejudge

    return emit(lambda: rejudge(file, prompts), output_format, output, command="judge")
