"""A parity record of any format, reduced to its figures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from crux_contracts.aprender.parity_records import ParityReceipt, RawRecord
from crux_contracts.documents.document import Step
from crux_contracts.findings import Location
from crux_contracts.model.parity import ParityRecord
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.logits import Row, mean_kl_of, rows_of, worst_of

AnyRecord = Loaded[ParityRecord] | Loaded[ParityReceipt] | Loaded[RawRecord]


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
