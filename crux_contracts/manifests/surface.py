"""The surface: what makes one sound, where its snapshot is kept, and how a surface differs from that."""

from collections.abc import Iterator
from typing import Any

from crux_contracts.documents.text import decode
from crux_contracts.findings import Finding, Location, Severity
from crux_contracts.manifests.manifest import Change, Manifest, absent
from crux_contracts.model.listing import first_few
from crux_contracts.model.parse import Loaded
from crux_contracts.model.surface import Argument, Command, Surface
from crux_contracts.project.files import Files


def check(loaded: Loaded[Surface], files: Files, *, gate: bool) -> list[Finding]:
    """Nothing in a surface may let a command escape what it owes."""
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


def snapshot_path(files: Files, version: str | None = None) -> str:
    return files.conventions.snapshot_path(files.tree, version)


def load_snapshot(files: Files) -> Loaded[Surface] | None:
    return files.load(snapshot_path(files), Surface)


def snapshot_beside(files: Files, path: str, place: str) -> Loaded[Surface] | None:
    """The snapshot to hold a manifest against: none unless the manifest is in its `place` in the project."""
    return load_snapshot(files) if path == files.find(place) else None


def snapshot_manifest(files: Files, surface: Loaded[Surface], printed: bytes) -> Manifest:
    """`printed` is what `surface` was read from. A rebuild of the same version rewrites nothing."""
    new = surface.value
    path = snapshot_path(files, new.binary.version)

    def anew() -> bytes:
        return decode(printed).encode()

    if not files.tree.exists(path):
        return Manifest(path, [absent(path)], anew)
    kept = files.tree.read(path)
    # Nothing in a snapshot is people's, so a malformed one is only drift: it is read apart from the project.
    snapshot = surface if kept == printed else Files(files.tree).load(path, Surface)
    if snapshot is None:
        cause = "the snapshot is malformed"
        return Manifest(path, [Change("changed", path, f"{path} is no surface", cause, Location(path))], anew)
    old = snapshot.value
    changes = [] if old.tree_digest() == new.tree_digest() else list(_changes(snapshot, new))
    warnings = []
    if old.binary.version != new.binary.version:
        message = f"the snapshot is of version {old.binary.version}, and the subject is {new.binary.version}"
        warnings.append(Finding("snapshot-version", message, snapshot.at("binary", "version"), "warning"))
    is_current = not changes and not warnings and old.format == new.format
    return Manifest(path, changes, (lambda: kept) if is_current else anew, if_unwritten=warnings)


def _changes(snapshot: Loaded[Surface], new: Surface) -> Iterator[Change]:
    old = snapshot.value
    changes = []
    for command in new.commands:
        if old.command(command.key) is None:
            message = f"the subject has `{command.key}`, which the snapshot lacks"
            cause = "a command is not in the snapshot"
            changes.append(Change("missing", command.key, message, cause, snapshot.at("commands", key=True)))
    for index, command in enumerate(old.commands):
        current = new.command(command.key)
        if current is None:
            message = f"the snapshot has `{command.key}`, which the subject lacks"
            cause = "a command of the snapshot is gone"
            changes.append(Change("extra", command.key, message, cause, snapshot.at("commands", index)))
        elif _printed(current) != _printed(command):
            message = f"`{command.key}` has changed: {_command_difference(command, current)}"
            cause = "a command differs from the snapshot"
            changes.append(Change("changed", command.key, message, cause, snapshot.at("commands", index)))
    yield from changes
    cause = "the surface differs from the snapshot"
    if list(map(_printed, old.global_args)) != list(map(_printed, new.global_args)):
        message = (
            f"the global arguments have changed: {_argument_difference(old.global_args, new.global_args)}"
        )
        yield Change("changed", "global_args", message, cause, snapshot.at("global_args", key=True))
    elif not changes:
        message = "the commands are listed in another order, or one is listed twice"
        yield Change("changed", "commands", message, cause, snapshot.at("commands", key=True))


def _printed(part: Command | Argument) -> dict[str, Any]:
    return part.model_dump(exclude_unset=True)


def _changed_fields(old: Command | Argument, new: Command | Argument) -> list[str]:
    before, after = _printed(old), _printed(new)
    return [name for name in before | after if before.get(name, ...) != after.get(name, ...)]


def _command_difference(old: Command, new: Command) -> str:
    return "; ".join(
        _argument_difference(old.args, new.args) if name == "args" else f"its `{name}`"
        for name in _changed_fields(old, new)
    )


def _argument_difference(old: list[Argument], new: list[Argument]) -> str:
    before, after = ({argument.spelling: argument for argument in side} for side in (old, new))
    altered = {name: _changed_fields(before[name], after[name]) for name in before if name in after}
    parts = {
        "new": [name for name in after if name not in before],
        "gone": [name for name in before if name not in after],
        "altered": [f"{name} ({', '.join(fields)})" for name, fields in altered.items() if fields],
    }
    return "; ".join(f"{word} {first_few(names)}" for word, names in parts.items() if names) or "their order"
