"""Parity records and drift figures, held to the thresholds."""

from collections.abc import Sequence
from itertools import combinations

from crux_contracts.check.node import Node
from crux_contracts.check.parity_record import SHAPES, soundness_nodes, void_nodes
from crux_contracts.check.shacl import apply_shapes
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.comparison import Comparison, Row
from crux_contracts.judge.drift import Drift
from crux_contracts.model.thresholds import Threshold, Thresholds, model_names

DAMAGE_RULES = frozenset(("parity-cosine-low", "parity-kl-high", "parity-cosine-void"))
"""The rules that say that the logits differ, and not that the record is unfit to judge."""


def check_parity(record: Comparison, thresholds: Thresholds, model: str | None = None) -> list[Finding]:
    """No finding means GREEN. `model` is the model that the record must be of."""
    entry = thresholds.for_model(record.model or "")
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


def check_agreement(records: Sequence[Comparison], thresholds: Thresholds) -> list[Finding]:
    """Hosts that compare the same pair, on the same model and text, must find the same minimum cosine."""
    groups: dict[object, list[tuple[Comparison, float]]] = {}
    for record in records:
        if record.model and (cosine := record.min_cosine) is not None:
            text = tuple(row.token for row in sorted(record.rows, key=lambda row: row.position))
            groups.setdefault((model_names(record.model)[0], record.pair, text), []).append((record, cosine))
    nodes = [
        _agreement_node(one, other, abs(first - second), thresholds.host_tolerance)
        for group in groups.values()
        for (one, first), (other, second) in combinations(group, 2)
        if (one.host is None or one.host != other.host) and len({one.sha256, other.sha256} - {None}) < 2
    ]
    return apply_shapes(SHAPES, nodes)


def check_drift(
    drift: Drift, thresholds: Thresholds, model: str, prompt_set: str, at: Location | None = None
) -> list[Finding]:
    """No finding means that the set is within its budget. A set with no budget is not."""
    budget = thresholds.drift_budget(model, prompt_set)
    facts = {
        "klBudget": budget.max_kl if budget else None,
        "kl": drift.kl,
        "ratioBudget": budget.max_perplexity_ratio if budget else None,
        "ratio": max(drift.perplexity_ratio, 1 / drift.perplexity_ratio),
        "top1Floor": budget.min_top1 if budget else None,
        "top1": drift.top1,
    }
    notes = {
        "kl": f"{drift.kl:.6f} against {facts['klBudget']}",
        "ratio": f"{drift.perplexity_ratio:.4f} against {facts['ratioBudget']}",
        "top1Floor": f"{drift.top1:.4f} against {facts['top1Floor']}",
    }
    return apply_shapes(SHAPES, [Node("Drift", f"{model}, {prompt_set}", facts, lambda _: at, notes=notes)])


def place_of(row: Row) -> str:
    return f"position {row.position}" + ("" if row.token is None else f", token {row.token}")


def _closeness_node(record: Comparison, threshold: Threshold) -> Node:
    worst, floor, mean_kl = record.worst, threshold.min_cosine, record.mean_kl
    facts = {
        "hasLimit": floor is not None or threshold.max_mean_kl is not None,
        "cosineFloor": floor,
        "lowestCosine": record.min_cosine,
        "klCeiling": threshold.max_mean_kl,
        "meanKl": mean_kl,
        "klKnown": threshold.max_mean_kl is None or mean_kl is not None or record.has_void,
    }
    notes = {"hasLimit": model_names(record.model or "an unnamed model")[0]}
    if worst and floor is not None:
        below = sum(row.cosine is not None and row.cosine < floor for row in record.rows)
        notes["cosineFloor"] = (
            f"{worst.cosine:.4f} at {place_of(worst)}; {below} of {len(record.rows)} under {floor}"
        )
    farthest = max(record.rows, key=lambda row: row.kl or 0.0, default=None)
    if farthest and mean_kl is not None:
        notes["meanKl"] = f"{mean_kl:.6f} against {threshold.max_mean_kl}; most at {place_of(farthest)}"

    def locate(predicate: str) -> Location:
        row = {"cosineFloor": worst, "meanKl": farthest}.get(predicate)
        return record.at_figure(row, kl=predicate == "meanKl") if row else record.loaded.at()

    return Node("Parity", record.file, facts, locate, notes=notes)


def _agreement_node(one: Comparison, other: Comparison, gap: float, tolerance: float) -> Node:
    facts = {"gap": round(gap, 9), "tolerance": tolerance}
    notes = {"gap": f"{one.min_cosine:.6f} and {other.min_cosine:.6f} are more than {tolerance} apart"}
    name = f"{one.host or one.file} and {other.host or other.file}"
    return Node("HostPair", name, facts, lambda _: other.loaded.at(), notes=notes)
