"""A calibrated threshold, worked out again from the records that it names."""

import posixpath
from collections.abc import Iterator, Sequence

from crux_contracts.check.parity_record import SHAPES, read_comparison
from crux_contracts.digest import digest_bytes
from crux_contracts.documents.decode import decode
from crux_contracts.findings import Finding
from crux_contracts.judge.comparison import Comparison
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.calibration import LIMIT_KEYS, propose
from crux_contracts.parity.records import fitness_nodes
from crux_contracts.parity.thresholds import Calibration, Place, RecordFile, Threshold, Thresholds
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node


def record_digest(files: Files, path: str) -> str:
    """The SHA-256 of a readable record as UTF-8 with plain line ends, so that no checkout changes it."""
    return digest_bytes(decode(files.tree.read(path)).encode())


def named_record(thresholds: Loaded[Thresholds], files: Files, named: RecordFile) -> Comparison | str:
    """The record, or why it cannot be used."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(thresholds.document.file), named.file))
    if not files.tree.exists(path):
        return f"{named.file} is missing"
    record = read_comparison(files, path)
    if record is None:
        return f"{named.file} is not a parity record"
    return record if record_digest(files, path) == named.sha256 else f"{named.file} has changed"


def unfit_records(
    good: Sequence[Comparison], bad: Sequence[Comparison], min_positions: int, place: Place
) -> list[Finding]:
    """All must be against the reference, and good ones of the model. A bad one may be of another model."""
    nodes = [node for record in good for node in fitness_nodes(record, min_positions, place.model)]
    nodes += [node for record in bad for node in fitness_nodes(record, min_positions, None)]
    return apply_shapes(SHAPES, [*nodes, *(_reference_node(one, place.reference) for one in (*good, *bad))])


def _reference_node(record: Comparison, reference: str | None) -> Node:
    facts = {"ofTheReference": record.reference == reference}
    notes = {"ofTheReference": f"{record.reference}, not {reference}"}
    return Node("CalibrationRecord", record.file, facts, lambda _: record.loaded.at("reference"), notes=notes)


def basis_faults(
    thresholds: Loaded[Thresholds], files: Files, entry: Threshold, basis: Calibration, place: Place
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each way in which the entry is not what its records give, with the path to it inside the entry."""
    if place.reference != basis.reference:
        yield ("basis", "reference"), f"it holds only under `references.{basis.reference}`"
        return
    sides: dict[str, dict[str, Comparison]] = {"good": {}, "bad": {}}
    for side, records in sides.items():
        for index, named in enumerate(getattr(basis, side)):
            record = named_record(thresholds, files, named)
            if isinstance(record, str):
                yield ("basis", side, index), record
                return
            records[record.file] = record  # a file named twice is one repeat
    good, bad = (list(records.values()) for records in sides.values())
    for finding in unfit_records(good, bad, thresholds.value.min_positions, place):
        yield ("basis",), finding.message
    for metric, key in LIMIT_KEYS.items():
        limit, stated = getattr(entry, key), getattr(basis, metric)
        if limit is None and stated is None:
            continue
        proposal = propose(metric, good, bad)
        if isinstance(proposal, str):
            yield ("basis", metric), proposal
        elif limit != proposal.limit:
            yield (key,), f"its records give a {key} of {proposal.limit}"
        elif stated != proposal.separation:
            yield ("basis", metric), f"its records give other {metric} figures"
