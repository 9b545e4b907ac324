"""What the commands share: their options, and the printing of a report.

`-C` has changed the working directory by the time a command runs, so the project is at `Path()`.
"""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from crux_contracts.errors import CannotJudge, within_memory
from crux_contracts.findings import Report

if TYPE_CHECKING:
    from crux_contracts.measure.progress import Progress
    from crux_contracts.setup.check_run import CheckResult, Listener

_ROOT = "crux_contracts.root"

F = TypeVar("F", bound=Callable[..., Any])

BASIC_FORMATS = ("text", "json")
ALL_FORMATS = (*BASIC_FORMATS, "sarif", "junit", "github", "markdown")


def stacked(*options: Callable[[F], F]) -> Callable[[F], F]:
    """Several click options as one decorator."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def report_options(formats: tuple[str, ...] = BASIC_FORMATS) -> Callable[[F], F]:
    """Adds the parameters `output_format` and `output`."""
    return stacked(
        click.option(
            "--format",
            "output_format",
            type=click.Choice(formats),
            default="text",
            help="How to write the report. The exit code does not depend on it.",
        ),
        click.option(
            "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the report to this file."
        ),
    )


profile_option = click.option("--profile", metavar="NAME", help="The profile, if not the contract's default.")
models_option = click.option(
    "--models",
    "model_folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Where the model files are, if not in CRUX_MODELS.",
)
jobs_option = click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1),
    help="The most servers to run at once, each on a template of its own.  "
    "[default: the usable cores, for a server that is known to allow it]",
)
receipts_option = click.option(
    "--receipts",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Read receipts from this folder, such as downloaded CI artifacts.",
)


def write_output(text: str, output: Path | None, *, is_the_only_record: bool = False) -> None:
    """Write to the file that was asked for, else to stdout. The only record goes there if that fails."""
    if output is None:
        encoding = sys.stdout.encoding or "utf-8"
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=False, color=True)
    else:
        from crux_contracts.system.atomic import CannotWrite, write_through_links

        try:
            write_through_links(output, text.encode(errors="backslashreplace"))
        except CannotWrite:
            if is_the_only_record:
                write_output(text, None)
            raise


def show_progress(line: str) -> None:
    from crux_contracts.report.printable import inert_in_logs, one_line

    with suppress(OSError):  # A closed terminal is no reason to drop hours of work.
        click.echo(inert_in_logs(one_line(line)), err=True)


def project_root() -> Path:
    """This folder, or else the one project below it. A report then quotes that project's files."""
    from crux_contracts.project.nearest import project_below

    root = click.get_current_context().meta[_ROOT] = project_below(Path())
    if root != Path():
        show_progress(f"the project is in {root}")
    return root


def check_progress() -> "Listener":
    """It shows the first case of each check on each API, and any later one that has another verdict."""
    shown: set[str] = set()

    def show(progress: "Progress", result: "CheckResult | None") -> None:
        if result is None:
            said = key = f"{progress.cell.partition('/')[0]}: asked the baseline"
        else:
            said = f"{result.title}: {result.word} ({result.seen.seconds or 0:.1f} s)"
            key = f"{result.title.partition('/')[0]}: {result.word}"
        if key not in shown:
            shown.add(key)
            show_progress(f"{progress.fraction} {said}")

    return show


def terminal_style(output: Path | None) -> tuple[bool, int]:
    """Whether to use colour, and the width."""
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and output is None and sys.stdout.isatty(), shutil.get_terminal_size((100, 24)).columns


def emit(produce: Callable[[], Report], output_format: str, output: Path | None, **style: Any) -> int:
    """Print the report that `produce` gives, and return its exit code. `style` goes to the renderer.

    A command that cannot judge still writes a report, so that no reader takes an old or empty file for one.
    """
    from crux_contracts.project.tree import FolderTree
    from crux_contracts.report.formats import render
    from crux_contracts.system.credentials import error_without_secrets
    from crux_contracts.system.headroom import require_headroom, spare_address_space

    spare_address_space()
    require_headroom()
    try:
        report = within_memory(produce)
    except CannotJudge as error:
        if output_format == "text" and output is None:
            raise
        hidden = error_without_secrets(error)
        click.echo(f"error: {hidden.message}", err=True)
        report = Report.declining(hidden)
    color, width = terminal_style(output)
    root = click.get_current_context().meta.get(_ROOT, Path())
    command = click.get_current_context().command_path.partition(" ")[2]
    style = {"tree": FolderTree(root), "color": color, "width": width, "command": command, **style}
    write_output(
        render(report, output_format, **style), output, is_the_only_record=command in ("check", "fuzz")
    )
    return report.exit_code


converter_option = click.option(
    "--converter",
    metavar="COMMAND",
    help="It turns the folder {input} into the F32 GGUF {output}. For llama.cpp's, its path is enough.",
)
