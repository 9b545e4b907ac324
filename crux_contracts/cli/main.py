"""The entry point, and the one place where failures become exit codes."""

import gc
import importlib
import io
import os
import signal
import sys
import threading
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import click

from crux_contracts import __version__
from crux_contracts.errors import CannotJudge, within_memory

# The summaries stand here so that `--help` and completion import no command.
_COMMANDS = {
    "check": "Test an OpenAI-compatible server. It needs no project.",
    "fuzz": "Search a server for bugs with generated cases.",
    "init": "Write a new project, or a complete example.",
    "derive": "Regenerate the manifests from the subject's surface.",
    "plan": "Show which cells are owed, and how long the rest will take.",
    "measure": "Run each owed cell that has no fresh receipt.",
    "known": "Add the cells that failed to the known failures.",
    "accept": "Accept an intended change from the baseline.",
    "validate": "Check documents, or the whole project.",
    "gate": "Say whether the current version may be released.",
    "tag": "Tag a release, if the gate passes.",
    "hooks": "Install git hooks that gate each release tag.",
    "report": "Write the evidence as one HTML page.",
    "explain": "Show one rule, check, oracle or cell in full.",
    "diff": "Compare two releases: their cells, and what they require.",
    "selftest": "Damage a copy of the evidence and name what still passes.",
    "judge": "Recompute the verdicts of a receipt or manifest.",
    "parity": "Judge numerical parity, or calibrate its thresholds.",
    "sources": "Pin and verify the source weights of models.",
    "models": "Make tiny models of many architectures.",
    "doctor": "Check the engines and the mappings on this machine.",
    "schema": "Print the JSON Schema of a format.",
}

_ONLY_READING = {"gate", "validate", "plan", "derive", "diff", "tag", "report", "explain"}

_CANNOT_JUDGE, _BUG, _INTERRUPTED, _PIPE_CLOSED = 2, 70, 130, 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"crux_contracts.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "root",
    metavar="DIR",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Run as if started in DIR.",
)
@click.version_option(__version__, prog_name="crux-contracts")
def cli(root: Path) -> None:
    """A release gate for LLM inference programs: nothing unproven passes.

    Exit codes: 0 pass, 1 refused, 2 could not judge.
    """
    os.chdir(root)


def run(arguments: list[str] | None = None) -> int:
    """Run a command line and give its exit code."""
    status = _run(arguments)
    # git would take these for a bad commit, and they also come of options that cannot be parsed.
    if status in (_CANNOT_JUDGE, _BUG) and "--bisect" in (sys.argv if arguments is None else arguments):
        from crux_contracts.cli.bisecting import ABORT

        return ABORT
    return status


def _run(arguments: list[str] | None) -> int:
    from crux_contracts.system import credentials

    credentials.forget()
    try:
        status = within_memory(lambda: cli.main(arguments, prog_name="crux-contracts", standalone_mode=False))
        sys.stdout.flush()
    except click.ClickException as error:
        # It quotes what it did not expect, such as a server's command that was not put in quotes.
        credentials.remember(arguments or sys.argv[1:])
        error.show(said := io.StringIO())
        _say(said.getvalue().removesuffix("\n"))
        return _CANNOT_JUDGE
    except CannotJudge as error:
        _say(f"error: {error.message}" + (f"\nhint: {error.hint}" if error.hint else ""))
        return _CANNOT_JUDGE
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except OSError as error:
        _say(f"error: {error}")
        return _CANNOT_JUDGE
    except Exception as error:
        if os.environ.get("CRUX_DEBUG"):
            raise
        _say(f"internal error: {type(error).__name__}: {error}")
        click.echo("This is a bug in crux-contracts. CRUX_DEBUG=1 shows where.", err=True)
        return _BUG
    return status if isinstance(status, int) else 0


def _say(message: str) -> None:
    from crux_contracts.system.credentials import without_secrets

    click.echo(without_secrets(message), err=True)


def _stop_as_if_interrupted(received: list[int]) -> None:
    """So that servers are stopped and folders removed. A second signal must not cut that short."""

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    def if_dropped(unraisable: Any) -> None:
        """Python drops an exception in a finalizer or in a callback of the collector, as Hypothesis has."""
        if unraisable.exc_type is KeyboardInterrupt and received:
            again = threading.Timer(0.05, os.kill, (os.getpid(), received[0]))
            received.clear()
            again.start()
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = if_dropped
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # `nohup` has it ignored
            signal.signal(number, interrupt)


def only_reads() -> bool:
    """Whether this process's command starts no server, and so has nothing to clean up at its end."""
    named = (word for before, word in pairwise(sys.argv) if word in _COMMANDS and before != "-C")
    return next(named, None) in _ONLY_READING


def main() -> NoReturn:
    # Parsed evidence is large and has no cycles; at the default rate the collector walks it over and over.
    gc.set_threshold(10_000_000 if only_reads() else 100_000)
    # We use no plugin of pydantic's, and its search for them reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    received: list[int] = []
    _stop_as_if_interrupted(received)
    status = run()
    gc.freeze()  # nor need it walk everything once more on the way out
    sys.exit(128 + received[0] if received else status)
