"""The options that `check` and `fuzz` share."""

from pathlib import Path

import click

against_option = click.option(
    "--against", metavar="TARGET", help="Compare with this one too, such as the last release."
)
model_option = click.option(
    "--model",
    "models",
    metavar="NAME",
    multiple=True,
    help="The model to ask for, if the server lists several or none. It can be repeated.",
)
template_option = click.option(
    "--template",
    "templates",
    metavar="SOURCE",
    multiple=True,
    help="A chat template for the echo model: a Jinja file, a folder of them, a GGUF, "
    "a checkpoint or a hub name. It can be repeated.  [default: built-in]",
)
api_option = click.option(
    "--api",
    "apis",
    metavar="NAME",
    multiple=True,
    help="Use only this API, such as chat or messages. It can be repeated.  [default: all that it offers]",
)
variant_option = click.option(
    "--variant",
    "variants",
    metavar="FLAGS",
    multiple=True,
    help="Start the server with these flags too, and require the same results. {draft} and {lora} stand "
    "for files that we write. It can be repeated, and then each pair is tried.",
)
known_option = click.option(
    "--known",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Fail only for what this file of known failures does not list.",
)
timeout_option = click.option(
    "--timeout",
    "timeout_s",
    metavar="SECONDS",
    type=click.IntRange(1, 86400),
    default=300,
    show_default=True,
    help="The most that one check, or starting the server, may take.",
)
