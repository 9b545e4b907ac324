"""What `apr parity --json` prints, bare or in its archived envelope. Its own verdicts are not read."""

from typing import Literal

from pydantic import Field

from crux_contracts.model.base import Count, Filled, Positive, Sha256, Text, Tolerant


class Metric(Tolerant):
    position: Count
    cosine_similarity: float | None
    token_id: Count | None = None
    kl_divergence: float | None = None
    cpu_argmax: Count | None = None
    gpu_argmax: Count | None = None


class RawRecord(Tolerant):
    model: Filled | None = None
    tokens: Count | None = None
    metrics: list[Metric]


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
