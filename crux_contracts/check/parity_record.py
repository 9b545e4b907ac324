"""Whether a parity record is what it says it is, whatever the thresholds."""

from collections import Counter

from crux_contracts.aprender.parity_records import ParityReceipt, RawRecord
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.comparison import AnyRecord, Comparison, comparison_of
from crux_contracts.model.parity import ParityRecord
from crux_contracts.parity.thresholds import model_names
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node

SHAPES = "parity-thresholds.ttl"
_PRINTED_PLACES = 5.1e-5  # a summary may round its cosine to four places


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
