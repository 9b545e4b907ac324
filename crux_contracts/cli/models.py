from pathlib import Path
from typing import get_args

import click

from crux_contracts.cli.common import converter_option, emit, report_options, show_progress
from crux_contracts.model.encoder import Pooling
from crux_contracts.model.tiny import Quant


@click.group("models")
def command() -> None:
    """Make echo models, and tiny models with random weights for the check `architectures`."""


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--arch", "families", metavar="NAME", multiple=True, help="Only this family, or `all`.")
@click.option(
    "--quant",
    "quants",
    multiple=True,
    type=click.Choice(get_args(Quant), case_sensitive=False),
    help="This type.",
)
@converter_option
@click.option(
    "--quantizer", metavar="COMMAND", help="It turns the GGUF {input} into an {output} of type {quant}."
)
@report_options()
def make(
    folder: Path,
    families: tuple[str, ...],
    quants: tuple[Quant, ...],
    converter: str | None,
    quantizer: str | None,
    output_format: str,
    output: Path | None,
) -> int:
    """Build the tiny models that the contract owes, or else those of the basic recipes.

    Each comes with a damaged copy and its reference logits. It is an F32 GGUF if there is a converter, and
    else safetensors. This needs the hf extra; measuring does not.
    """
    from crux_contracts.models.make import Wanted, make_models

    wanted = Wanted(families, quants, converter, quantizer)
    return emit(lambda: make_models(folder, wanted, show_progress), output_format, output)


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--template",
    "templates",
    metavar="SOURCE",
    multiple=True,
    help="A Jinja file, a folder of them, a GGUF, a checkpoint or a hub name.  [default: built-in/xml]",
)
@click.option(
    "--short",
    is_flag=True,
    help="Write the model of {model}, to repeat a request by hand. `check URL` does not take it.",
)
@report_options()
def echo(
    folder: Path, templates: tuple[str, ...], short: bool, output_format: str, output: Path | None
) -> int:
    """Write echo models for a server that you start. `check URL` then recognises them.

    Each is a GGUF file, a checkpoint and a Modelfile. They go in a folder below DIR that is named for the
    model.
    """
    from crux_contracts.setup.echo_files import write_echo_models

    return emit(lambda: write_echo_models(folder, templates, is_short=short), output_format, output)


@command.command()
@click.argument("source", metavar="MODEL")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--pooling", type=click.Choice(get_args(Pooling)), help="If the checkpoint does not say.")
@report_options()
def reference(
    source: str, file: Path, pooling: Pooling | None, output_format: str, output: Path | None
) -> int:
    """Write what transformers gives with a model that embeds or reranks, for `check --reference`.

    MODEL is a checkpoint's folder or a hub name. This needs the hf extra; checking does not.
    """
    from crux_contracts.models.encoder_reference import write_reference

    return emit(lambda: write_reference(source, file, pooling), output_format, output)


@command.command("list")
@converter_option
@report_options()
def list_(converter: str | None, output_format: str, output: Path | None) -> int:
    """Name the recipes: ours, and those of crux.yaml.

    With a converter, say of each family that both it and transformers know whether it is tested, and why not.
    """
    from crux_contracts.models.make import list_recipes

    return emit(lambda: list_recipes(converter), output_format, output)
