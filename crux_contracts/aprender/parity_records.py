"""aprender's parity records: what `apr parity --json` prints, bare or in its archived envelope."""

from typing import Literal

from pydantic import Field

from crux_contracts.engines.apr_record import RawRecord
from crux_contracts.findings import Finding
from crux_contracts.model.base import Count, Filled, Positive, Sha256, Text, Tolerant
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.logits import PositionFigures
from crux_contracts.parity.records import SHAPES, Comparison, soundness_nodes, void_nodes
from crux_contracts.parity.thresholds import model_names
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes

_PRINTED_PLACES = 5.1e-5  # a summary may round its cosine to four places


class ReceiptCell(Tolerant):
    model: Filled | None = None
    file: Filled | None = None
    model_sha256: Sha256 | None = None


class Comparator(Tolerant):
    kind: Filled


class Shape(Tolerant):
    batch: Positive
    concurrency: Positive


class Result(Tolerant):
    positions: Count | None = None
    min_cosine: float | None = None
    min_cosine_position: Count | None = None
    threshold: float | None = None
    verdict: Text | None = None


class ParityReceipt(Tolerant):
    format: Literal["apr-parity-receipt/v2"] = Field("apr-parity-receipt/v2", alias="schema")
    cell: ReceiptCell = ReceiptCell()
    host: Text | None = None
    comparator: Comparator | None = None
    shape: Shape | None = None
    result: Result = Result()
    raw: RawRecord


def check(loaded: Loaded[ParityReceipt] | Loaded[RawRecord], files: Files, *, gate: bool) -> list[Finding]:
    """apr has a figure for every position, so a null is a hole in the record."""
    record = comparison_of(loaded)
    return apply_shapes(SHAPES, [*soundness_nodes(record), *void_nodes(record)])


def comparison_of(loaded: Loaded[ParityReceipt] | Loaded[RawRecord]) -> Comparison:
    receipt = loaded.value
    raw = receipt if isinstance(receipt, RawRecord) else receipt.raw
    keys = ("cosine_similarity", "kl_divergence")
    record = Comparison(loaded, ("metrics",), keys, _raw_rows(raw), raw.tokens, raw.model, ("apr", "self"))
    if isinstance(receipt, RawRecord):
        return record
    record = record._replace(
        rows_path=("raw", "metrics"),
        model=raw.model or receipt.cell.file or receipt.cell.model,
        pair=("apr", receipt.comparator.kind) if receipt.comparator else record.pair,
        sha256=receipt.cell.model_sha256,
        host=receipt.host,
        is_batched=receipt.shape is not None and (receipt.shape.batch, receipt.shape.concurrency) != (1, 1),
    )
    return record._replace(false_claims=_false_claims(receipt, record))


def _raw_rows(record: RawRecord) -> list[PositionFigures]:
    return [
        PositionFigures(
            metric.position,
            metric.token_id,
            metric.cosine_similarity,
            metric.kl_divergence,
            None if metric.cpu_argmax is None else metric.cpu_argmax == metric.gpu_argmax,
        )
        for metric in record.metrics
    ]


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
