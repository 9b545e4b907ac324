"""Parity records, held to the thresholds."""

from collections.abc import Callable, Hashable, Iterable
from itertools import combinations
from typing import NamedTuple

from crux_contracts.check.parity_record import SHAPES, soundness_nodes, void_nodes
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.comparison import Comparison
from crux_contracts.parity.logits import farthest_of, high_kl, low_cosine
from crux_contracts.parity.thresholds import Threshold, Thresholds, model_names
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node

DAMAGE_RULES = frozenset(("parity-cosine-low", "parity-kl-high", "parity-cosine-void"))
"""The rules that say that the logits differ, and not that the record is unfit to judge."""


def check_parity(record: Comparison, thresholds: Thresholds, model: str | None = None) -> list[Finding]:
    """No finding means GREEN. `model` is the model that the record must be of."""
    entry = thresholds.for_model(record.model or "", record.reference)
    nodes = [*fitness_nodes(record, thresholds.min_positions, model), *void_nodes(record)]
    return apply_shapes(SHAPES, [*nodes, _closeness_node(record, entry[1] if entry else Threshold())])


def fitness_nodes(record: Comparison, min_positions: int, model: str | None) -> list[Node]:
    """What a record owes before its figures mean anything. Names match whole, never by a prefix."""
    positions = len({row.position for row in record.rows})
    facts = {
        "positionsOwed": min_positions,
        "positions": positions,
        "ofTheModel": model is None or model_names(model)[0] in model_names(record.model or ""),
    }
    notes = {
        "positionsOwed": f"{positions} of {min_positions}",
        "ofTheModel": f"{model_names(record.model or 'an unnamed model')[0]}, not {model}",
    }

    def locate(predicate: str) -> Location:
        return record.loaded.at(
            *((*record.rows_path[:-1], "model") if predicate == "ofTheModel" else record.rows_path)
        )

    return [*soundness_nodes(record), Node("ParityRun", record.file, facts, locate, notes=notes)]


class Lowest(NamedTuple):
    """The lowest cosine that a record or a cell found. Those with one `about` measured the same thing."""

    name: str
    about: Hashable
    host: str | None
    sha256: str | None
    cosine: float
    at: Callable[[], Location]


def lowest_of(record: Comparison) -> Lowest | None:
    if not record.model or record.min_cosine is None:
        return None
    text = tuple(row.token for row in sorted(record.rows, key=lambda row: row.position))
    about = (model_names(record.model)[0], record.pair, text)
    name = record.host or record.file
    return Lowest(name, about, record.host, record.sha256, record.min_cosine, record.loaded.at)


def check_agreement(found: Iterable[Lowest | None], thresholds: Thresholds) -> list[Finding]:
    """Hosts that compare the same pair, on the same model and text, must find the same minimum cosine."""
    groups: dict[Hashable, list[Lowest]] = {}
    for lowest in filter(None, found):
        groups.setdefault(lowest.about, []).append(lowest)
    nodes = [
        _agreement_node(one, other, thresholds.host_tolerance)
        for group in groups.values()
        for one, other in combinations(group, 2)
        if (one.host is None or one.host != other.host) and len({one.sha256, other.sha256} - {None}) < 2
    ]
    return apply_shapes(SHAPES, nodes)


def _closeness_node(record: Comparison, threshold: Threshold) -> Node:
    floor, ceiling = threshold.min_cosine, threshold.max_mean_kl
    low, high = low_cosine(record.rows, floor), high_kl(record.rows, ceiling)
    facts = {
        "hasLimit": threshold.has_limit,
        "cosineHolds": low is None,
        "klHolds": high is None,
        "klKnown": ceiling is None or record.mean_kl is not None or record.has_void,
    }
    name = model_names(record.model or "an unnamed model")[0]
    notes = {
        "hasLimit": f"{name} against {record.reference}",
        "cosineHolds": low or "",
        "klHolds": high or "",
    }

    def locate(predicate: str) -> Location:
        row = {"cosineHolds": record.worst, "klHolds": farthest_of(record.rows)}.get(predicate)
        return record.at_figure(row, kl=predicate == "klHolds") if row else record.loaded.at()

    return Node("Parity", record.file, facts, locate, notes=notes)


def _agreement_node(one: Lowest, other: Lowest, tolerance: float) -> Node:
    facts = {"gap": round(abs(one.cosine - other.cosine), 9), "tolerance": tolerance}
    notes = {"gap": f"{one.cosine:.6f} and {other.cosine:.6f} are more than {tolerance} apart"}
    return Node("HostPair", f"{one.name} and {other.name}", facts, lambda _: other.at(), notes=notes)
