from pathlib import Path

import click

from crux_contracts.cli.common import emit, report_options

_REPO = "OWNER/NAME[@REVISION]"


@click.group("sources")
def command() -> None:
    """Pin and verify the source weights of models, through the Hugging Face hub."""


@command.command()
@click.argument("model", metavar="GGUF", type=click.Path(dir_okay=False))
@click.option(
    "--hf", required=True, metavar=_REPO, help="The unquantised weights that the file was made from."
)
@click.option(
    "--dtype",
    type=click.Choice(["bfloat16", "float16", "float32"]),
    help="The type that the hf engine runs them in. A new entry takes bfloat16.",
)
@click.option(
    "--gguf", metavar=_REPO, help="Where the file was published. Leave out for one converted locally."
)
@click.option("--gguf-file", metavar="PATH", help="Its path there, if that is not its name here.")
@report_options()
def add(
    model: str,
    hf: str,
    dtype: str | None,
    gguf: str | None,
    gguf_file: str | None,
    output_format: str,
    output: Path | None,
) -> int:
    """Record where a GGUF comes from. GGUF is the file, or its SHA-256.

    A branch or tag, by default main, is pinned to its commit. With --gguf, the published SHA-256 must be
    the file's.
    """
    from crux_contracts.measure.sources.pins import add_source

    return emit(
        lambda: add_source(Path(), model, hf, dtype=dtype, gguf=gguf, gguf_file=gguf_file),
        output_format,
        output,
    )


@command.command()
@report_options()
def verify(output_format: str, output: Path | None) -> int:
    """Check every pinned revision and published digest. With no answer from the hub, exit 2."""
    from crux_contracts.measure.sources.pins import verify_sources

    return emit(lambda: verify_sources(Path()), output_format, output)
