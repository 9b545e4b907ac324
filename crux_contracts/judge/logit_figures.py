"""From two engines' logits to the figures that a parity record keeps."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crux_contracts.errors import CannotJudge
from crux_contracts.model.parity import Position


def compare_logits(tokens: Sequence[int], subject: ArrayLike, reference: ArrayLike) -> list[Position]:
    """Cosine, KL and top-1 for each token. Both arrays hold raw logits, one row a token."""
    ours, theirs = np.asarray(subject), np.asarray(reference)
    if ours.ndim != 2 or ours.shape != theirs.shape or len(ours) != len(tokens) or not ours.size:
        raise CannotJudge(f"logits of shapes {ours.shape} and {theirs.shape} do not fit {len(tokens)} tokens")
    rows = enumerate(zip(tokens, ours, theirs, strict=True))
    return [
        _position(index, token, one.astype(float), other.astype(float)) for index, (token, one, other) in rows
    ]


def _position(
    index: int, token: int, subject: NDArray[np.float64], reference: NDArray[np.float64]
) -> Position:
    if not (np.isfinite(subject).all() and np.isfinite(reference).all()):
        return Position(position=index, token_id=token, cosine=None, kl=None, same_top1=False)
    lengths = math.sqrt((subject * subject).sum() * (reference * reference).sum())
    expected = _log_softmax(reference)
    kl = float((np.exp(expected) * (expected - _log_softmax(subject))).sum())
    return Position(
        position=index,
        token_id=token,
        cosine=round(float((subject * reference).sum()) / lengths, 9) if lengths else None,
        kl=round(max(0.0, kl), 9),
        same_top1=bool(subject.argmax() == reference.argmax()),
    )


def _log_softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    shifted: NDArray[np.float64] = logits - logits.max()
    return shifted - math.log(np.exp(shifted).sum())
