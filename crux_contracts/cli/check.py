"""`crux-contracts check`."""

from pathlib import Path
from typing import Any

import click

from crux_contracts.cli.common import (
    ALL_FORMATS,
    check_progress,
    converter_option,
    emit,
    jobs_option,
    report_options,
    show_progress,
)
from crux_contracts.cli.deployment_options import deployment_options
from crux_contracts.cli.server_options import (
    against_option,
    api_option,
    known_option,
    model_option,
    template_option,
    timeout_option,
    variant_option,
)
from crux_contracts.findings import Report


@click.command("check")
@click.argument("target", metavar="TARGET")
@against_option
@model_option
@deployment_options
@template_option
@click.option(
    "--weights",
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="A real model for {model}, for the checks that need one.",
)
@click.option(
    "--families",
    metavar="NAME",
    multiple=True,
    help="Compare a tiny model of this family, or of `all`, with transformers. It can be repeated.",
)
@converter_option
@click.option(
    "--cases",
    metavar="PATH",
    multiple=True,
    help="Your own cases for the echo model: a file, or the folder of `fuzz --save`. It can be repeated.",
)
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="Run only this check, or this case, as in parse/chat/two-calls. It can be repeated.",
)
@api_option
@variant_option
@click.option(
    "--thinking-tokens",
    type=click.IntRange(1),
    metavar="N",
    help="The room for a model whose thinking cannot be turned off.  [default: 4096]",
)
@click.option(
    "--reference",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Hold a real model's embeddings or scores against this file, which `models reference` writes.",
)
@click.option(
    "--max-error",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="How far a real model's embedding or score may be off.  [default: 0.05]",
)
@click.option("--dataset", metavar="FILE", help="Ask the rows of this JSONL or CSV file too.")
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="The least share of its rows that must be right, such as 0.8.",
)
@click.option(
    "--max-drop",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="The most that this share may fall below --against's, such as 0.05.  [default: 0]",
)
@click.option("--input-column", metavar="NAME", help="If it is not `input` or `question`.")
@click.option("--target-column", metavar="NAME", help="If it is not `target` or `answer`.")
@click.option("--oracle", metavar="NAME", help="How to judge a row, such as `equals`.")
@click.option(
    "--max-tokens",
    type=click.IntRange(1),
    metavar="N",
    help="The limit of a row's reply, and of a logged request that has none.  [default: 256]",
)
@click.option("--parallel", type=click.IntRange(1, 256), metavar="N", help="How many rows to send at once.")
@click.option("--system", metavar="TEXT", help="A system prompt for every row.")
@click.option(
    "--replay", metavar="FILE", help="Send these logged requests too: JSONL, or an OpenAI batch file."
)
@click.option(
    "--max-slowdown",
    type=click.FloatRange(1, 1000, min_open=True),
    metavar="RATIO",
    help="How many times as slow as --against it may be.  [default: 1.2]",
)
@click.option("--one-at-a-time", is_flag=True, help="Stop each server before the other is timed.")
@known_option
@click.option(
    "--write-known",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the cases that do not pass to this file, or bring it up to date.",
)
@click.option(
    "--accept",
    metavar="REASON",
    help="The differences from --against are intended. Add them to the file of --known.",
)
@click.option("--fail-fast", is_flag=True, help="Stop at the first RED check.")
@click.option("--strict", is_flag=True, help="Exit 1 also if a check is unsupported, N/A or inconclusive.")
@click.option(
    "--unproven-gpu", metavar="REASON", help="Why the GPU's driver cannot see the server, as in a container."
)
@timeout_option
@jobs_option
@click.option(
    "--save",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a project that gates the same checks, with these results and known failures.",
)
@click.option("--build", metavar="COMMAND", help="With --save: the shell command that builds the server.")
@click.option(
    "--bisect", is_flag=True, help="Exit as `git bisect run` expects: 125 for a build that cannot be tested."
)
@report_options((*ALL_FORMATS, "html"))
def command(output_format: str, output: Path | None, bisect: bool, **flags: Any) -> int:
    """Test a server through each API that it offers. It needs no project.

    TARGET is a URL, or a command with {port}, which is started and stopped for you:

    \b
      crux-contracts check "llama-server -m {model} --port {port}"
      crux-contracts check "llama-server -m model.gguf --port {port}"
      crux-contracts check http://localhost:8080

    For {model} or {checkpoint} we write an echo model, which says what each test dictates.

    A key comes from CRUX_SERVER_KEY (for --against, CRUX_BASELINE_KEY).

    Exits 1 if a check failed, and 2 if one could not tell or the server could not be tested.
    """

    def produce() -> Report:
        from crux_contracts.checking import check
        from crux_contracts.setup.check_options import CheckOptions

        return check(CheckOptions(**flags), show_progress, check_progress(), is_json=output_format == "json")

    if bisect:
        from crux_contracts.cli.bisecting import bisected

        return bisected(produce, flags, lambda judged: emit(judged, output_format, output))
    return emit(produce, output_format, output)
