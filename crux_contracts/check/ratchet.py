"""The ratchet against a surface: no count may be above its ceiling."""

from crux_contracts.findings import Finding
from crux_contracts.manifests.manifest import absent
from crux_contracts.manifests.ratchet import excesses
from crux_contracts.manifests.surface import snapshot_beside
from crux_contracts.model.parse import Loaded
from crux_contracts.model.ratchet import Ratchet
from crux_contracts.model.surface import Surface
from crux_contracts.project import paths
from crux_contracts.project.files import Files


def check(loaded: Loaded[Ratchet], files: Files, *, gate: bool) -> list[Finding]:
    snapshot = snapshot_beside(files, loaded.document.file, paths.RATCHET, gate=gate)
    return against_surface(loaded, snapshot) if snapshot else []


def against_surface(ratchet: Loaded[Ratchet] | None, surface: Loaded[Surface]) -> list[Finding]:
    """With no ratchet nothing holds the counts down, so that is a finding too."""
    return excesses(ratchet, surface.value) if ratchet else [absent(paths.RATCHET).finding]
