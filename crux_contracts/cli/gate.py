import json
from pathlib import Path

import click

from crux_contracts.cli.common import ALL_FORMATS, emit, report_options
from crux_contracts.cli.release_options import release_options
from crux_contracts.findings import Report
from crux_contracts.layout import choose_layout
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.system.atomic import write_atomic


@click.command("gate")
@click.option("--rev", metavar="REV", help="Judge this commit's git objects, not the working tree.")
@click.option(
    "--attest",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the verdict as an in-toto Statement, ready to be signed.",
)
@release_options
@report_options(ALL_FORMATS)
def command(
    rev: str | None,
    attest: Path | None,
    profile: str | None,
    receipts: Path | None,
    output_format: str,
    output: Path | None,
    **aprender: str | None,
) -> int:
    """Say whether the current version may be released.

    It may if the project is valid, and every cell that the contract requires has an up-to-date receipt that
    is GREEN or a known failure. The gate reads stored receipts and runs nothing.
    """

    def judge() -> Report:
        if attest:
            attest.unlink(missing_ok=True)  # an earlier verdict must not outlive a run that gives none
        report = choose_layout(
            Path(),
            UpstreamOptions(**aprender),
            rev=rev,
            profile=profile,
            receipts=receipts,
            with_digests=attest is not None or output_format != "text",
            is_attested=attest is not None,
        ).gate()
        if attest:
            from crux_contracts.release.attest import statement

            write_atomic(attest, (json.dumps(statement(report), indent=2) + "\n").encode())
        return report

    # The working tree's lines need not be the commit's, so none are quoted.
    return emit(judge, output_format, output, **({"tree": None} if rev else {}))
