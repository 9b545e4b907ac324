"""`crux-contracts fuzz`."""

from pathlib import Path
from typing import Any

import click

from crux_contracts.cli.common import ALL_FORMATS, emit, report_options
from crux_contracts.cli.deployment_options import gateway_options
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


@click.command("fuzz")
@click.argument("target", metavar="TARGET")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    metavar="N",
    help="How long to search.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="N",
    help="The same seed gives the same cases.  [default: a new one]",
)
@click.option("--max-cases", type=click.IntRange(1), metavar="N", help="Stop after this many cases.")
@click.option(
    "--save",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Add each finding to DIR/cases.yaml, and write a bug report beside it.",
)
@click.option("--fail-fast", is_flag=True, help="Stop at the first finding.")
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="Make cases only for this check: parse, render, grammar, sampling or state. It can be repeated.",
)
@against_option
@model_option
@template_option
@api_option
@variant_option
@known_option
@timeout_option
@gateway_options
@report_options((*ALL_FORMATS, "html"))
def command(output_format: str, output: Path | None, **flags: Any) -> int:
    """Search a server for bugs with generated cases, and shrink each to the smallest.

    TARGET is a command with {model} and {port}, or the URL of a server that holds the echo model:

    \b
      crux-contracts fuzz "llama-server -m {model} --port {port}" --seconds 120 --save found
      crux-contracts check "llama-server -m {model} --port {port}" --cases found

    It needs the extra: pip install "crux-contracts[fuzz]". Ctrl-C ends the search and gives the report.

    Exits 1 for a confirmed finding, and 2 if no failure was confirmed or no case could be judged.
    """

    def produce() -> Report:
        from crux_contracts.cli.fuzz_progress import FuzzProgress
        from crux_contracts.fuzzing import fuzz, options_from

        given, options, save = options_from(flags)
        with FuzzProgress(options.seconds) as progress:
            return fuzz(given, options, save, progress.say, progress.watch)

    return emit(produce, output_format, output)
