"""A parity record of any format: its figures, whether it is sound, and whether it meets the thresholds."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal, NamedTuple

from pydantic import Field

from crux_contracts.documents.document import Step
from crux_contracts.findings import Finding, Location
from crux_contracts.model.base import Closed, Count, Filled, Name, Sha256
from crux_contracts.model.formats import BY_NAME
from crux_contracts.model.observation import Position
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.logits import (
    PositionFigures,
    farthest_of,
    high_kl,
    low_cosine,
    mean_kl_of,
    rows_of,
    worst_of,
)
from crux_contracts.parity.thresholds import Threshold, Thresholds, model_names
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node

SHAPES = "parity-thresholds.ttl"

DAMAGE_RULES = frozenset(("parity-cosine-low", "parity-kl-high", "parity-cosine-void"))
"""The rules that say that the logits differ, and not that the record is unfit to judge."""

_NATIVE, _APR_RECEIPT, _APR_RECORD = "parity-record", "upstream-parity-receipt", "upstream-parity-record"
RECORD_FORMATS = (_NATIVE, _APR_RECEIPT, _APR_RECORD)
"""The rules of each have a `comparison_of`."""


class MeasuredModel(Closed):
    file: Filled
    sha256: Sha256


class Side(Closed):
    engine: Name
    version: Filled


class ParityRecord(Closed):
    format: Literal["crux-parity-record/v1"] = Field(alias="schema")
    model: MeasuredModel
    host: Name
    subject: Side
    reference: Side
    tokens: Count
    positions: list[Position]


class Comparison(NamedTuple):
    """A record reduced to its figures. `pair` is the subject and its reference.

    `tokens` is the number of rows that the record claims, and `figure_keys` its names for cosine and KL.
    `false_claims` are the record's statements that its rows contradict, by key, with what the rows show.
    """

    loaded: Loaded[Any]
    rows_path: tuple[Step, ...]
    figure_keys: tuple[str, str]
    rows: Sequence[PositionFigures]
    tokens: int | None
    model: str | None
    pair: tuple[str, str]
    sha256: str | None = None
    host: str | None = None
    is_batched: bool = False
    false_claims: Mapping[str, object] = {}

    @property
    def file(self) -> str:
        return self.loaded.document.file

    @property
    def reference(self) -> str:
        return self.pair[1]

    @property
    def worst(self) -> PositionFigures | None:
        return worst_of(self.rows)

    @property
    def min_cosine(self) -> float | None:
        worst = self.worst
        return worst.cosine if worst else None

    @property
    def mean_kl(self) -> float | None:
        return mean_kl_of(self.rows)

    @property
    def has_void(self) -> bool:
        """Whether some position has no cosine, which fails at any threshold."""
        return any(row.cosine is None for row in self.rows)

    def at_figure(self, row: PositionFigures, kl: bool = False) -> Location:
        return self.loaded.at(*self.rows_path, self.rows.index(row), self.figure_keys[kl])


def comparison_of(loaded: Loaded[ParityRecord]) -> Comparison:
    record = loaded.value
    return Comparison(
        loaded,
        ("positions",),
        ("cosine", "kl"),
        rows_of(record.positions),
        record.tokens,
        record.model.file,
        (record.subject.engine, record.reference.engine),
        record.model.sha256,
        record.host,
    )


def check(loaded: Loaded[ParityRecord], files: Files, *, gate: bool) -> list[Finding]:
    """A void position is stated as null, which is an honest failure and leaves the record sound."""
    return apply_shapes(SHAPES, soundness_nodes(comparison_of(loaded)))


def read_comparison(files: Files, path: str) -> Comparison | None:
    """A record in any of `RECORD_FORMATS`. None if it is malformed, which `files.findings` then says."""
    documents = files.documents(path)
    data = documents[0].data if documents and isinstance(documents[0].data, dict) else {}
    if "raw" in data or str(data.get("schema")).startswith("apr-parity-receipt/"):
        format = BY_NAME[_APR_RECEIPT]
    else:
        format = BY_NAME[_NATIVE if "schema" in data else _APR_RECORD]
    loaded = files.load(path, format.model())
    if len(documents) > 1:
        second = documents[1].locate()
        files.findings.append(Finding("document-second", "a parity record is one document", second))
    return format.rules().comparison_of(loaded) if loaded else None


def soundness_nodes(record: Comparison) -> list[Node]:
    counts = Counter(row.position for row in record.rows)
    repeated = [position for position, count in counts.items() if count > 1]
    absent = [] if repeated else [position for position in range(len(counts)) if position not in counts]
    outside = [row for row in record.rows if not row.is_in_range]
    claims = record.false_claims

    def locate(predicate: str) -> Location:
        if predicate == "outOfRange":
            return record.at_figure(outside[0], kl=outside[0]._replace(kl=None).is_in_range)
        if predicate == "repeatedPosition":
            second = [index for index, row in enumerate(record.rows) if row.position == repeated[0]][1]
            return record.loaded.at(*record.rows_path, second, "position")
        paths = {
            "countAgrees": (*record.rows_path[:-1], "tokens"),
            "unbatched": ("shape",),
            "falseClaim": tuple(next(iter(claims), "").split(".")),
        }
        return record.loaded.at(*paths.get(predicate, record.rows_path))

    facts: Facts = {
        "outOfRange": tuple(f"position {row.position}" for row in outside),
        "repeatedPosition": tuple(repeated),
        "absentPosition": tuple(absent),
        "countAgrees": record.tokens == len(record.rows),
        "unbatched": not record.is_batched,
        "falseClaim": tuple(f"{key} is not {truth}" for key, truth in claims.items()),
    }
    said = "gives no count" if record.tokens is None else f"says {record.tokens}"
    notes = {"countAgrees": f"it {said} and has {len(record.rows)}"}
    return [Node("ParityRecord", record.file, facts, locate, notes=notes)]


def void_nodes(record: Comparison) -> list[Node]:
    voids = [row for row in record.rows if row.cosine is None]
    facts = {"voidPosition": tuple(f"position {row.position}" for row in voids)}
    return [Node("ParityLogits", record.file, facts, lambda _: record.at_figure(voids[0]))]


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
