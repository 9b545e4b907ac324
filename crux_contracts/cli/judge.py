"""`crux-contracts judge`"""

from pathlib import Path

import click

from crux_contracts.cli.common import emit, report_options
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report


@click.command("judge")
@click.argument("file")
@click.option("--prompts", metavar="FILE", help="The prompt set, if not `prompts.json` beside a manifest.")
@report_options()
def command(file: str, prompts: str | None, output_format: str, output: Path | None) -> int:
    """Recompute the verdicts of a CRUX receipt, a manifest, or a receipts file of this project.

    Programs in the replies are run again, in a sandbox.
    """
    return emit(lambda: _rejudge(file, prompts), output_format, output, command="judge")


def _rejudge(path: str, prompts_path: str | None) -> Report:
    from crux_contracts.project.files import typed_files

    files = typed_files(path, *filter(None, [prompts_path]))
    documents = files.documents(path)
    if not documents:
        return Report(files.findings)
    if not any(isinstance(one.data, dict) and "observations" in one.data for one in documents):
        from crux_contracts.aprender.crux.judge import rejudge_crux

        return rejudge_crux(files, path, prompts_path)
    if prompts_path:
        raise CannotJudge("receipts of a project are judged by its own prompts, so leave out --prompts")
    from crux_contracts.measure.rejudge import rejudge_receipts

    return rejudge_receipts(files, path)
