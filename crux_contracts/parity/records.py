"""A parity record of any format: its figures, whether it is sound, and whether it meets the thresholds."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any, Literal, NamedTuple

from pydantic import Field

from crux_contracts.aprender.parity_records import ParityReceipt, RawRecord
from crux_contracts.documents.document import Step
from crux_contracts.findings import Finding, Location
from crux_contracts.model.base import Closed, Count, Filled, Name, Sha256
from crux_contracts.model.parity import Position
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.logits import Row, farthest_of, high_kl, low_cosine, mean_kl_of, rows_of, worst_of
from crux_contracts.parity.thresholds import Threshold, Thresholds, model_names
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node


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


AnyRecord = Loaded[ParityRecord] | Loaded[ParityReceipt] | Loaded[RawRecord]

SHAPES = "parity-thresholds.ttl"
_PRINTED_PLACES = 5.1e-5  # a summary may round its cosine to four places

DAMAGE_RULES = frozenset(("parity-cosine-low", "parity-kl-high", "parity-cosine-void"))
"""The rules that say that the logits differ, and not that the record is unfit to judge."""


class Comparison(NamedTuple):
    """`pair` is the subject and its reference, and `tokens` the number of rows that the record claims."""

    loaded: Loaded[Any]
    rows_path: tuple[Step, ...]
    rows: Sequence[Row]
    tokens: int | None
    model: str | None
    sha256: str | None = None
    host: str | None = None
    pair: tuple[str, str] = ("apr", "self")

    @property
    def file(self) -> str:
        return self.loaded.document.file

    @property
    def reference(self) -> str:
        return self.pair[1]

    @property
    def worst(self) -> Row | None:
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

    def at_figure(self, row: Row, kl: bool = False) -> Location:
        is_ours = isinstance(self.loaded.value, ParityRecord)
        keys = ("cosine", "kl") if is_ours else ("cosine_similarity", "kl_divergence")
        return self.loaded.at(*self.rows_path, self.rows.index(row), keys[kl])


def comparison_of(loaded: AnyRecord) -> Comparison:
    record = loaded.value
    if isinstance(record, ParityRecord):
        rows = rows_of(record.positions)
        model, pair = record.model, (record.subject.engine, record.reference.engine)
        return Comparison(
            loaded, ("positions",), rows, record.tokens, model.file, model.sha256, record.host, pair
        )
    if isinstance(record, RawRecord):
        return Comparison(loaded, ("metrics",), _raw_rows(record), record.tokens, record.model)
    raw, cell = record.raw, record.cell
    model_name = raw.model or cell.file or cell.model
    pair = ("apr", record.comparator.kind if record.comparator else "self")
    return Comparison(
        loaded,
        ("raw", "metrics"),
        _raw_rows(raw),
        raw.tokens,
        model_name,
        cell.model_sha256,
        record.host,
        pair,
    )


def _raw_rows(record: RawRecord) -> list[Row]:
    return [
        Row(
            metric.position,
            metric.token_id,
            metric.cosine_similarity,
            metric.kl_divergence,
            None if metric.cpu_argmax is None else metric.cpu_argmax == metric.gpu_argmax,
        )
        for metric in record.metrics
    ]


def check(loaded: AnyRecord, files: Files, *, gate: bool) -> list[Finding]:
    """A record of ours states a void position as null, which is an honest failure. In apr's it is a hole."""
    record = comparison_of(loaded)
    voids = [] if isinstance(loaded.value, ParityRecord) else void_nodes(record)
    return apply_shapes(SHAPES, [*soundness_nodes(record), *voids])


def read_comparison(files: Files, path: str) -> Comparison | None:
    """A record in any of the three formats. None if it is malformed, which `files.findings` then says."""
    documents = files.documents(path)
    data = documents[0].data if documents and isinstance(documents[0].data, dict) else {}
    loaded: AnyRecord | None
    if "raw" in data or str(data.get("schema")).startswith("apr-parity-receipt/"):
        loaded = files.load(path, ParityReceipt)
    else:
        loaded = files.load(path, ParityRecord) if "schema" in data else files.load(path, RawRecord)
    if len(documents) > 1:
        second = documents[1].locate()
        files.findings.append(Finding("document-second", "a parity record is one document", second))
    return comparison_of(loaded) if loaded else None


def soundness_nodes(record: Comparison) -> list[Node]:
    counts = Counter(row.position for row in record.rows)
    repeated = [position for position, count in counts.items() if count > 1]
    absent = [] if repeated else [position for position in range(len(counts)) if position not in counts]
    outside = [row for row in record.rows if not row.is_in_range]
    receipt = record.loaded.value if isinstance(record.loaded.value, ParityReceipt) else None
    shape = receipt.shape if receipt else None
    claims = _false_claims(receipt, record) if receipt else {}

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
        "unbatched": shape is None or (shape.batch, shape.concurrency) == (1, 1),
        "falseClaim": tuple(f"{key} is not {truth}" for key, truth in claims.items()),
    }
    said = "gives no count" if record.tokens is None else f"says {record.tokens}"
    notes = {"countAgrees": f"it {said} and has {len(record.rows)}"}
    return [Node("ParityRecord", record.file, facts, locate, notes=notes)]


def void_nodes(record: Comparison) -> list[Node]:
    voids = [row for row in record.rows if row.cosine is None]
    facts = {"voidPosition": tuple(f"position {row.position}" for row in voids)}
    return [Node("ParityLogits", record.file, facts, lambda _: record.at_figure(voids[0]))]


def _false_claims(receipt: ParityReceipt, record: Comparison) -> dict[str, object]:
    """Each statement of the envelope that its rows contradict, with what they show."""
    result, worst, names = receipt.result, record.worst, model_names(record.model or "")
    claims: dict[str, tuple[bool, object]] = {
        "cell.model": (receipt.cell.model is None or model_names(receipt.cell.model)[0] in names, names[0]),
        "cell.file": (receipt.cell.file is None or model_names(receipt.cell.file) == names, names[0]),
        "result.positions": (result.positions in (None, len(record.rows)), len(record.rows)),
    }
    if worst and worst.cosine is not None:
        lowest = [row.position for row in record.rows if row.cosine == worst.cosine]
        near = result.min_cosine is None or abs(result.min_cosine - worst.cosine) <= _PRINTED_PLACES
        claims["result.min_cosine"] = near, f"{worst.cosine:.4f}"
        claims["result.min_cosine_position"] = result.min_cosine_position in (None, *lowest), worst.position
        if result.threshold is not None and result.verdict is not None:
            verdict = "PASS" if worst.cosine >= result.threshold else "FAIL"
            claims["result.verdict"] = result.verdict.upper() == verdict, verdict
    return {key: truth for key, (holds, truth) in claims.items() if not holds}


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
