"""A threshold from known-good and known-bad records, and the same worked out again from its basis.

It is put as close to the good records as the margin allows, and not half-way to the bad ones: the next
damage may be far subtler than any that was tried.
"""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from crux_contracts.digest import digest_bytes
from crux_contracts.documents.text import decode
from crux_contracts.findings import Finding
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.records import SHAPES, Comparison, fitness_nodes, read_comparison
from crux_contracts.parity.thresholds import (
    Calibration,
    Place,
    RecordFile,
    Separation,
    Spread,
    Threshold,
    Thresholds,
)
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node

Metric = Literal["cosine", "kl"]

LIMIT_KEYS: dict[Metric, str] = {"cosine": "min_cosine", "kl": "max_mean_kl"}
MIN_REPEATS = 5
MIN_MARGIN = 0.01
_PLACES = 6


class Proposal(NamedTuple):
    limit: float
    separation: Separation


def propose(metric: Metric, good: Sequence[Comparison], bad: Sequence[Comparison]) -> Proposal | str:
    """The limit that parts the records, or why there is none.

    A bad record with a void position fails at any limit, so it counts as a repeat and bounds nothing.
    """
    if min(len(good), len(bad)) < MIN_REPEATS:
        return f"there are {len(good)} good and {len(bad)} bad records, and each side needs {MIN_REPEATS}"
    if void := next((record for record in good if record.has_void), None):
        return f"{void.file} is given as good, yet it has a position with no cosine"
    bounding = [record for record in bad if not record.has_void]
    if not bounding:
        return "no bad record has figures at every position, so nothing shows that a limit can tell"
    goods, bads = _scores(metric, good), _scores(metric, bounding)
    if (len(goods), len(bads)) != (len(good), len(bounding)):
        return f"a record has no {metric} figure"
    return _between(metric, goods, bads, len(bad))


def _scores(metric: Metric, records: Sequence[Comparison]) -> list[float]:
    """Each record's figure, signed so that higher is better."""
    figures = [record.min_cosine if metric == "cosine" else record.mean_kl for record in records]
    return [round(_signed(metric, figure), _PLACES) for figure in figures if figure is not None]


def _signed(metric: Metric, figure: float) -> float:
    return figure if metric == "cosine" else 0.0 - figure


def _between(metric: Metric, goods: list[float], bads: list[float], bad_count: int) -> Proposal | str:
    floor, ceiling = min(goods), max(bads)
    gap = round(floor - ceiling, _PLACES)
    nearest = (
        f"the worst good record has {_signed(metric, floor)} and the best bad one {_signed(metric, ceiling)}"
    )
    if gap <= 0:
        return f"good and bad overlap: {nearest}"
    if gap < 2 * MIN_MARGIN:
        return f"there is no room for a margin of {MIN_MARGIN} on each side: {nearest}"
    limit = round(floor - min(max(MIN_MARGIN, max(goods) - floor), gap / 2), _PLACES)
    if metric == "cosine" and limit <= 0:
        return f"even the good records are far from their reference: {nearest}"

    def side(count: int, scores: list[float], edge: float) -> Spread:
        spread, margin = round(max(scores) - min(scores), _PLACES), round(abs(edge - limit), _PLACES)
        return Spread(n=count, nearest=_signed(metric, edge), spread=spread, margin=margin)

    separation = Separation(good=side(len(goods), goods, floor), bad=side(bad_count, bads, ceiling))
    return Proposal(_signed(metric, limit), separation)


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
