from pathlib import Path

import click

from crux_contracts import api
from crux_contracts.cli.common import write_output
from crux_contracts.cli.release_options import release_options
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.layout import choose_layout


@click.command("report")
@click.option(
    "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@click.option("--rev", metavar="REV", help="Show this commit's git objects, not the working tree.")
@release_options
def command(
    output: Path, rev: str | None, profile: str | None, receipts: Path | None, **aprender: str | None
) -> int:
    """Write the gate's verdict and its evidence as one HTML page, which works from disk.

    The page is written whatever the verdict, and the exit code is the gate's.
    """
    from crux_contracts.release.gate import open_tree
    from crux_contracts.report.html import page
    from crux_contracts.report.parity import recorded_series
    from crux_contracts.report.printable import one_line
    from crux_contracts.report.wording import verdict_line

    try:
        options = api.UpstreamOptions(**aprender)
        layout = choose_layout(Path(), options, rev=rev, profile=profile, receipts=receipts)
        report, describe, cells = layout.examine()
        html = page(report, describe, [*cells, *recorded_series(open_tree(Path(), rev))])
    except CannotJudge as error:
        # An earlier page must not outlive a run that gives no verdict.
        write_output(page(Report.declining(error)), output)
        raise
    write_output(html, output)
    click.echo(one_line(f"wrote {output}; {verdict_line(report, 'gate')}"), err=True)
    return report.exit_code
