"""How close two sides' logits are, held to a model's limits: for a cell and for a record alike.

Only measuring sees the logits themselves, so numpy is imported where they are compared.
"""

import math
from collections.abc import Sequence
from statistics import mean
from typing import TYPE_CHECKING, NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.model.criteria import Limits
from crux_contracts.model.observation import Position
from crux_contracts.outcome import RIGHT, Outcome, no_answer, unmeasured, wrong

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_SINGLE_PRECISION = 1e-6  # apr works in float32, where equal vectors can have a cosine a hair over 1


class PositionFigures(NamedTuple):
    position: int
    token: int | None
    cosine: float | None
    kl: float | None
    same_top1: bool | None

    @property
    def is_in_range(self) -> bool:
        cosine_holds = self.cosine is None or abs(self.cosine) <= 1 + _SINGLE_PRECISION
        return cosine_holds and (self.kl is None or self.kl >= -1000 * _SINGLE_PRECISION)

    @property
    def place(self) -> str:
        return f"position {self.position}" + ("" if self.token is None else f", token {self.token}")


def rows_of(positions: Sequence[Position]) -> list[PositionFigures]:
    return [
        PositionFigures(one.position, one.token_id, one.cosine, one.kl, one.same_top1) for one in positions
    ]


def worst_of(rows: Sequence[PositionFigures]) -> PositionFigures | None:
    """The row with the lowest cosine, of those that have one."""
    valid = [row for row in rows if row.cosine is not None and row.is_in_range]
    return min(valid, key=lambda row: row.cosine or 0.0, default=None)


def farthest_of(rows: Sequence[PositionFigures]) -> PositionFigures | None:
    return max(rows, key=lambda row: row.kl or 0.0, default=None)


def mean_kl_of(rows: Sequence[PositionFigures]) -> float | None:
    """None unless every position has a KL."""
    values = [row.kl for row in rows if row.kl is not None]
    return mean(values) if values and len(values) == len(rows) else None


def low_cosine(rows: Sequence[PositionFigures], floor: float | None) -> str | None:
    worst = worst_of(rows)
    if floor is None or worst is None or worst.cosine is None or worst.cosine >= floor:
        return None
    below = sum(row.cosine is not None and row.cosine < floor for row in rows)
    return f"{worst.cosine:.4f} at {worst.place}; {below} of {len(rows)} under {floor}"


def high_kl(rows: Sequence[PositionFigures], ceiling: float | None) -> str | None:
    mean_kl, farthest = mean_kl_of(rows), farthest_of(rows)
    if ceiling is None or mean_kl is None or farthest is None or mean_kl <= ceiling:
        return None
    return f"{mean_kl:.6f} against {ceiling}; most at {farthest.place}"


def summary_of(rows: Sequence[PositionFigures]) -> str:
    worst, mean_kl = worst_of(rows), mean_kl_of(rows)
    lowest = f"min cosine {worst.cosine:.4f} at {worst.place}" if worst else "no cosine"
    return f"{lowest}; {len(rows)} rows" + ("" if mean_kl is None else f"; mean KL {mean_kl:.4g}")


def parity_outcome(rows: Sequence[PositionFigures], limits: Limits) -> Outcome:
    """What is wrong at any threshold comes before the limits."""
    if [row.position for row in rows] != list(range(len(rows))):
        return no_answer("a position is repeated or left out")
    if broken := next((row for row in rows if row.cosine is None or not row.is_in_range), None):
        return no_answer(f"no valid cosine at {broken.place}")
    if len(rows) < limits.min_tokens:
        return unmeasured(f"{len(rows)} positions of at least {limits.min_tokens}")
    if limits.max_mean_kl is not None and mean_kl_of(rows) is None:
        return unmeasured("its threshold is on KL, and a position has none")
    found = {"cosine": low_cosine(rows, limits.min_cosine), "mean KL": high_kl(rows, limits.max_mean_kl)}
    faults = [f"{figure} {how}" for figure, how in found.items() if how]
    return wrong("; ".join(faults)) if faults else RIGHT


def compare_logits(tokens: Sequence[int], subject: "ArrayLike", reference: "ArrayLike") -> list[Position]:
    """Cosine, KL and top-1 for each token. Both arrays hold raw logits, one row a token."""
    import numpy as np

    ours, theirs = np.asarray(subject), np.asarray(reference)
    if ours.ndim != 2 or ours.shape != theirs.shape or len(ours) != len(tokens) or not ours.size:
        raise CannotJudge(f"logits of shapes {ours.shape} and {theirs.shape} do not fit {len(tokens)} tokens")
    rows = enumerate(zip(tokens, ours, theirs, strict=True))
    return [
        _position(index, token, one.astype(float), other.astype(float)) for index, (token, one, other) in rows
    ]


def _position(
    index: int, token: int, subject: "NDArray[np.float64]", reference: "NDArray[np.float64]"
) -> Position:
    import numpy as np

    if not (np.isfinite(subject).all() and np.isfinite(reference).all()):
        return Position(position=index, token_id=token, cosine=None, kl=None, same_top1=False)
    lengths = math.sqrt((subject * subject).sum() * (reference * reference).sum())
    expected = log_softmax(reference)
    kl = float((np.exp(expected) * (expected - log_softmax(subject))).sum())
    return Position(
        position=index,
        token_id=token,
        cosine=round(float((subject * reference).sum()) / lengths, 9) if lengths else None,
        kl=round(max(0.0, kl), 9),
        same_top1=bool(subject.argmax() == reference.argmax()),
    )


def log_softmax(logits: "NDArray[np.float64]") -> "NDArray[np.float64]":
    import numpy as np

    shifted: NDArray[np.float64] = logits - logits.max()
    return shifted - math.log(np.exp(shifted).sum())
