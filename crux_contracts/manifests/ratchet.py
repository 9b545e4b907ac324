"""The ratchet: ceilings on what the surface leaves undeclared. Deriving only ever lowers them."""

import json
from dataclasses import replace

from crux_contracts.findings import Finding
from crux_contracts.manifests.manifest import Change, Manifest, absent
from crux_contracts.manifests.surface import snapshot_beside
from crux_contracts.model.parse import Loaded
from crux_contracts.model.ratchet import Ratchet
from crux_contracts.model.surface import Surface
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.project.tree import Tree

_MEANINGS = {
    "unknown_args": "arguments have no role",
    "stdin_undeclared": "positionals take a model, a prompt or a file without saying whether stdin will do",
}


def counts(surface: Surface) -> dict[str, int]:
    """Over every command's own arguments. The globals are left out."""
    arguments = [argument for command in surface.commands for argument in command.args]
    return {
        "unknown_args": sum(argument.role == "unknown" for argument in arguments),
        "stdin_undeclared": sum(
            argument.positional and argument.role in ("model", "input-file", "prompt")
            for argument in arguments
        ),
    }


def excesses(ratchet: Loaded[Ratchet], surface: Surface) -> list[Finding]:
    ceilings = ratchet.value.ceilings
    return [
        Finding(
            "ratchet-exceeded",
            f"{name} is {count}, above its ceiling of {ceilings[name]}: that many {_MEANINGS[name]}",
            ratchet.at(name),
        )
        for name, count in counts(surface).items()
        if count > ceilings[name]
    ]


def ratchet_manifest(tree: Tree, ratchet: Loaded[Ratchet] | None, surface: Surface) -> Manifest:
    found = counts(surface)
    if ratchet is None:
        text = json.dumps({"schema": "apr-release-surface-ratchet/v1", **found}, indent=2) + "\n"
        return Manifest(paths.RATCHET, [absent(paths.RATCHET)], text.encode)
    ceilings = ratchet.value.ceilings
    lowered = {name: count for name, count in found.items() if count < ceilings[name]}
    changes = [
        Change(
            "changed",
            name,
            f"the ceiling {name} is {ceilings[name]}, and the count is down to {count}",
            "a ceiling is above its count",
            ratchet.at(name),
        )
        for name, count in lowered.items()
    ]

    def content() -> bytes:
        from crux_contracts.documents.edit.rewrite import edited

        return edited(paths.RATCHET, tree.read(paths.RATCHET), ratchet.document.data | lowered)

    errors = excesses(ratchet, surface)
    warnings = [replace(error, severity="warning") for error in errors]
    return Manifest(paths.RATCHET, changes, content, if_unwritten=errors, if_written=warnings)


def check(loaded: Loaded[Ratchet], files: Files, *, gate: bool) -> list[Finding]:
    snapshot = snapshot_beside(files, loaded.document.file, paths.RATCHET)
    return against_surface(loaded, snapshot) if snapshot else []


def against_surface(ratchet: Loaded[Ratchet] | None, surface: Loaded[Surface]) -> list[Finding]:
    """With no ratchet nothing holds the counts down, so that is a finding too."""
    return excesses(ratchet, surface.value) if ratchet else [absent(paths.RATCHET).finding]
