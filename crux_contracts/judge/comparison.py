"""A parity record of any format, reduced to its figures."""

from collections.abc import Sequence
from statistics import mean
from typing import Any, NamedTuple

from crux_contracts.documents.document import Step
from crux_contracts.findings import Location
from crux_contracts.model.parity import ParityRecord
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.parity_record import ParityReceipt, RawRecord

AnyRecord = Loaded[ParityRecord] | Loaded[ParityReceipt] | Loaded[RawRecord]

_SINGLE_PRECISION = 1e-6  # apr works in float32, where equal vectors can have a cosine a hair over 1


class Row(NamedTuple):
    position: int
    token: int | None
    cosine: float | None
    kl: float | None
    same_top1: bool | None

    @property
    def is_in_range(self) -> bool:
        cosine_holds = self.cosine is None or abs(self.cosine) <= 1 + _SINGLE_PRECISION
        return cosine_holds and (self.kl is None or self.kl >= -1000 * _SINGLE_PRECISION)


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
    def worst(self) -> Row | None:
        """The row with the lowest cosine, of those that have one."""
        rows = [row for row in self.rows if row.cosine is not None and row.is_in_range]
        return min(rows, key=lambda row: row.cosine or 0.0, default=None)

    @property
    def min_cosine(self) -> float | None:
        worst = self.worst
        return worst.cosine if worst else None

    @property
    def mean_kl(self) -> float | None:
        """None unless every position has a KL."""
        values = [row.kl for row in self.rows if row.kl is not None]
        return mean(values) if values and len(values) == len(self.rows) else None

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
        rows = [
            Row(one.position, one.token_id, one.cosine, one.kl, one.same_top1) for one in record.positions
        ]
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
