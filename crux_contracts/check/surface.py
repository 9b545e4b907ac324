"""A surface alone: nothing in it may let a command escape what it owes."""

from collections.abc import Iterator

from crux_contracts.findings import Finding, Severity
from crux_contracts.model.parse import Loaded
from crux_contracts.model.surface import Command, Surface
from crux_contracts.project.files import Files


def check(loaded: Loaded[Surface], files: Files, *, gate: bool) -> list[Finding]:
    findings = unsound(loaded)
    surface = loaded.value
    severity: Severity = "error" if gate else "warning"
    for index, command in enumerate(surface.commands):
        if command.leaf and command.takes_model and command.generates is None:
            message = f"`{command.key}` takes a model and does not say whether it `generates`"
            findings.append(Finding("generates-unstated", message, loaded.at("commands", index), severity))
        if lost := [name for name in command.subcommands if not surface.command(f"{command.key} {name}")]:
            message = f"`{command.key}` has subcommands that are not among the commands: {', '.join(lost)}"
            location = loaded.at("commands", index, "subcommands")
            findings.append(Finding("subcommand-unlisted", message, location, severity))
    return findings


def unsound(loaded: Loaded[Surface]) -> list[Finding]:
    """The faults that make a surface unfit to derive from."""
    surface = loaded.value
    if not surface.leaves:
        return [Finding("surface-empty", "the surface has no verb", loaded.at("commands", key=True))]
    parents = {command.key.rpartition(" ")[0] for command in surface.commands}
    return [
        Finding("command-inconsistent", f"`{command.key}` {fault}", loaded.at("commands", index))
        for index, command in enumerate(surface.commands)
        for fault in _faults(surface, command, is_parent=command.key in parents)
    ]


def _faults(surface: Surface, command: Command, *, is_parent: bool) -> Iterator[str]:
    if not command.key.strip():
        yield "is a command with no `key`"
    elif surface.command(command.key) is not command:
        yield "is listed twice"
    elif command.path and " ".join(command.path) != command.key:
        yield f"has the path of `{' '.join(command.path)}`"
    if not (command.leaf or command.subcommands or is_parent):
        yield "is not a `leaf` and has no subcommands, so it would owe nothing"
    ids = [argument.id for argument in command.args if argument.id]
    if len(set(ids)) < len(ids):
        yield "has two arguments with one id"
