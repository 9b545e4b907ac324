"""What a release owes only when it names a surface: the ratchet, the correspondence and the comparisons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crux_contracts.aprender.cells import OwedCell
from crux_contracts.aprender.crux.receipt import recompute
from crux_contracts.aprender.crux.rules import Rejudged
from crux_contracts.aprender.formats import SHAPES, VersionLine
from crux_contracts.aprender.release import Release
from crux_contracts.findings import Finding, Location
from crux_contracts.gate.controls import Control, why_declined
from crux_contracts.manifests import correspondence_check, ratchet
from crux_contracts.manifests import surface as surface_rules
from crux_contracts.model.correspondence import Correspondence
from crux_contracts.model.parse import Loaded
from crux_contracts.model.ratchet import Ratchet
from crux_contracts.model.surface import Surface
from crux_contracts.project import paths
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node

_COMMIT_DIGITS = 9
_REASONS_SHOWN = 3


class _Key(NamedTuple):
    host: str
    model: str
    verb: str
    thinking: str | None
    rung: str | None


class _Owed(NamedTuple):
    file: str
    modes: Sequence[str]
    owed_by: Location


class _Compared(NamedTuple):
    cell: Rejudged
    fresh: bool


def check_surface(
    release: Release, surface: Loaded[Surface], cells: Sequence[OwedCell]
) -> tuple[list[Finding], str | None]:
    """The findings, and why no verdict can be given if the comparisons have no sound control."""
    files = release.files
    mapping = files.load(paths.CORRESPONDENCE, Correspondence)
    ceilings = files.load(paths.RATCHET, Ratchet)
    findings = surface_rules.check(surface, files, gate=True)
    # A file that is there and malformed has its findings already.
    if ceilings or not files.find(paths.RATCHET):
        findings += ratchet.against_surface(ceilings, surface)
    if mapping or not files.find(paths.CORRESPONDENCE):
        findings += correspondence_check.against_surface(mapping, surface)
    if mapping is None:
        return findings, None
    findings += correspondence_check.check_against(mapping, None, None)

    compared: dict[_Key, list[_Compared]] = defaultdict(list)
    for loaded in release.crux_receipts:
        recomputed, fresh = recompute(loaded), _is_fresh(release, loaded.value.apr.version_line)
        findings += recomputed.findings
        for cell in recomputed.cells[: len(loaded.value.cells)]:
            key = _Key(cell.key.host, cell.key.model_sha256, cell.verb, cell.key.thinking, cell.key.rung)
            compared[key].append(_Compared(cell, fresh))
    owed = _owed_comparisons(mapping.value, cells)
    findings += apply_shapes(SHAPES, [_node(key, each, compared.get(key, [])) for key, each in owed.items()])
    return findings, _why_declined(owed, compared)


def _is_fresh(release: Release, version_line: str) -> bool:
    said = VersionLine.parse(version_line)
    commit = said.commit or ""
    names_commit = len(commit) >= _COMMIT_DIGITS and release.receipts_commit.startswith(commit)
    return names_commit and said.names_version(release.version)


def _owed_comparisons(mapping: Correspondence, cells: Sequence[OwedCell]) -> dict[_Key, _Owed]:
    modes = {entry.name: entry.modes for entry in mapping.verbs if entry.counterparts}
    return {
        _Key(cell.host, cell.model.sha256, cell.verb, cell.thinking, cell.rung.id if cell.rung else None): (
            _Owed(cell.model.file, modes[cell.verb], owed_by)
        )
        for cell, owed_by, _ in cells
        if cell.kind == "matrix" and cell.verb in modes and cell.model
    }


def _node(key: _Key, owed: _Owed, found: Sequence[_Compared]) -> Node:
    measured_modes = {cell.key.mode for cell, _ in found}
    kinds = sorted({(cell.verdict, fresh) for cell, fresh in found})
    facts: Facts = {
        "cruxCell": tuple({"verdict": verdict, "fresh": fresh} for verdict, fresh in kinds),
        "modeMissing": tuple(mode for mode in owed.modes if mode not in measured_modes),
    }
    # The cell to look at first: one that is not GREEN, else one that is stale.
    worst = min(found, key=lambda each: (each.cell.verdict == "GREEN", each.fresh), default=None)
    location = worst.cell.location if worst else owed.owed_by
    notes = {"verdict": f"{worst.cell.verdict} on {worst.cell.key.prompt_id}"} if worst else None
    thinking = f"think-{key.thinking}" if key.thinking else "-"
    name = f"{key.host}/{owed.file}/{key.verb}/{thinking}/{key.rung or '-'}"
    return Node("Comparison", name, facts, lambda _: location, notes=notes)


def _why_declined(owed: Mapping[_Key, _Owed], compared: Mapping[_Key, Sequence[_Compared]]) -> str | None:
    names = {key.model: each.file for key, each in owed.items()}
    found = [each for key, own in compared.items() if key.model in names for each in own]
    # A stale control does not count for fresh cells. Where all is stale, the findings say so.
    has_fresh = {cell.key.model_sha256 for cell, fresh in found if fresh}
    controls = [
        Control(cell.id, names[cell.key.model_sha256], cell.verdict, cell.negative_passed)
        for cell, fresh in found
        if cell.control and (fresh or cell.key.model_sha256 not in has_fresh)
    ]
    reasons = why_declined(names.values(), controls)
    if not reasons:
        return None
    more = f"; and {len(reasons) - _REASONS_SHOWN} more" if len(reasons) > _REASONS_SHOWN else ""
    return f"the CRUX receipts prove nothing: {'; '.join(reasons[:_REASONS_SHOWN])}{more}"
