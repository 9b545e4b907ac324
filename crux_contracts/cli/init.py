"""`crux-contracts init`."""

from pathlib import Path

import click

from crux_contracts.cli.common import check_progress, emit, report_options
from crux_contracts.findings import Report


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--example", is_flag=True, help="Write a toy subject too. It needs no engine, model or network."
)
@click.option(
    "--models",
    "model_folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Where the GGUF files are, if not in CRUX_MODELS or the project's folder.",
)
@click.option("--subject", metavar="NAME", help="The engine to release: one of those found, or your own.")
@click.option("--no-checks", is_flag=True, help="Do not try the checks, and name none of them.")
@report_options()
def command(
    folder: Path,
    example: bool,
    model_folders: tuple[Path, ...],
    subject: str | None,
    no_checks: bool,
    output_format: str,
    output: Path | None,
) -> int:
    """Write a new project in DIR. It overwrites nothing.

    It looks for apr, llama.cpp, ollama and llamafile in this repository and on the PATH. The first that it
    finds is the subject, and the others are its comparators. It then runs each check once on the smallest
    model, which takes a few minutes, and leaves out those that do not apply, such as those of an optional
    feature that the subject lacks.

    Your own --subject NAME is the OpenAI-compatible server at CRUX_<NAME>_URL, else the plug-in script
    scripts/crux_engine_NAME.py, else the program NAME: in this repository, or else on the PATH.
    """
    if example and (model_folders or subject):
        raise click.UsageError(
            "--example has its own subject and no model, so it takes no --models or --subject"
        )

    def produce() -> Report:
        from crux_contracts.setup.scaffold import write_example, write_project

        if example:
            return write_example(folder)
        return write_project(
            folder, model_folders, subject, try_checks=None if no_checks else check_progress()
        )

    return emit(produce, output_format, output, command="init")
