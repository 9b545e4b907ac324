"""The thresholds file: every number has a basis, a basis that is data recomputes, and sentinels hold."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from crux_contracts.documents.document import Step
from crux_contracts.findings import Finding, Location
from crux_contracts.model.parse import Loaded
from crux_contracts.model.wording import did_you_mean
from crux_contracts.parity.calibration import basis_faults, named_record
from crux_contracts.parity.records import DAMAGE_RULES, SHAPES, check_parity
from crux_contracts.parity.thresholds import (
    Calibration,
    DriftBudget,
    Sentinel,
    Threshold,
    Thresholds,
    model_names,
)
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node

Path = tuple[Step, ...]

_UNVERIFIED = "[U]"
_KEYS = {"minCosine": "min_cosine", "maxMeanKl": "max_mean_kl", "minPositions": "min_positions"}
_LIMITS = {*Threshold.model_fields, *DriftBudget.model_fields} - {"basis"}
_SETTINGS = {*_LIMITS, *Thresholds.model_fields, "reference"} - {"format"}


def check(loaded: Loaded[Thresholds], files: Files, *, gate: bool) -> list[Finding]:
    thresholds = loaded.value
    entries = thresholds.entries
    nodes = [_file_node(loaded, bool(entries or thresholds.drift))]
    findings = list(_stray_keys(loaded, (), thresholds))
    for place, entry in entries.items():
        path = place.path
        findings += _stray_keys(loaded, path, entry)
        nodes += [_limits_node(loaded, path, entry), _basis_node(loaded, path, entry.basis, gate)]
        if isinstance(entry.basis, Calibration):
            faults = basis_faults(loaded, files, entry, entry.basis, place)
            nodes += [
                _node(loaded, "Calibration", (*path, *at), {"fault": fault}, path) for at, fault in faults
            ]
    for name, budgets in thresholds.drift.items():
        nodes += [_basis_node(loaded, ("drift", name, key), one.basis, gate) for key, one in budgets.items()]
    nodes += [_sentinel_node(loaded, files, index, one) for index, one in enumerate(thresholds.sentinels)]
    return [*findings, *apply_shapes(SHAPES, nodes)]


def _node(loaded: Loaded[Thresholds], kind: str, path: Path, facts: Facts, named: Path = ()) -> Node:
    def locate(predicate: str) -> Location:
        return loaded.at(*path, *([_KEYS[predicate]] if predicate in _KEYS else []))

    return Node(kind, ".".join(map(str, named or path)) or loaded.document.file, facts, locate)


def _file_node(loaded: Loaded[Thresholds], has_entries: bool) -> Node:
    blocks: list[Iterable[str]] = [loaded.value.models or {}, loaded.value.drift]
    blocks += loaded.value.references.values()
    named = [[model_names(key)[0] for key in block] for block in blocks]
    facts: Facts = {
        "hasEntries": has_entries,
        "minPositions": loaded.value.min_positions,
        "repeatedModel": tuple(sorted({name for names in named for name in names if names.count(name) > 1})),
    }
    return _node(loaded, "ThresholdsFile", (), facts)


def _limits_node(loaded: Loaded[Thresholds], path: Path, entry: Threshold) -> Node:
    facts = {"hasLimit": entry.has_limit, "minCosine": entry.min_cosine, "maxMeanKl": entry.max_mean_kl}
    return _node(loaded, "Threshold", path, facts)


def _basis_node(loaded: Loaded[Thresholds], path: Path, basis: str | Calibration | None, gate: bool) -> Node:
    verified = not (isinstance(basis, str) and _UNVERIFIED in basis)
    facts = {
        "stated": isinstance(basis, Calibration) or bool(basis and basis.strip()),
        "verified": verified or gate,
        "verifiedForRelease": verified or not gate,
    }
    return _node(loaded, "Basis", (*path, "basis"), facts, path)


def _sentinel_node(loaded: Loaded[Thresholds], files: Files, index: int, sentinel: Sentinel) -> Node:
    """A known-bad record must be RED for its figures. One that is merely cut short proves no threshold."""
    record = named_record(loaded, files, sentinel)
    fault = record if isinstance(record, str) else None
    if not isinstance(record, str):
        findings = check_parity(record, loaded.value)
        faults = [
            one.message for one in findings if sentinel.expect == "GREEN" or one.rule not in DAMAGE_RULES
        ]
        if sentinel.expect == "RED" and not findings:
            faults = [f"{sentinel.file} is known to be bad, and passes"]
        fault = next(iter(faults), None)
    return _node(loaded, "Sentinel", ("sentinels", index), {"fault": fault})


def _stray_keys(loaded: Loaded[Thresholds], path: Path, block: BaseModel) -> Iterator[Finding]:
    """aprender's format allows notes under any key, so only one that was meant to be read is refused."""
    unset = [name for name in type(block).model_fields if name not in block.model_fields_set]
    for key, value in (block.model_extra or {}).items():
        why = "; it has no effect at this place" if key in _SETTINGS else did_you_mean(key, unset)
        if not why and _holds_limit(value):
            why = "; a model's entry goes under `models`, `references` or `drift`"
        if why:
            yield Finding("key-unknown", f"unknown key `{key}`{why}", loaded.at(*path, key, key=True))


def _holds_limit(value: object) -> bool:
    return isinstance(value, dict) and any(key in _LIMITS or _holds_limit(one) for key, one in value.items())
