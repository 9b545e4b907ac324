"""How far apart two engines' logits are where their greedy tokens part."""

import math
from collections.abc import Sequence


def cosine(left: Sequence[float], right: Sequence[float]) -> float | None:
    """With each side's mean removed, since softmax ignores a constant and llama-server does not give it.

    None for vectors of different lengths, a flat one, or one that is not finite.
    """
    import numpy as np

    if len(left) != len(right) or not len(left):
        return None
    with np.errstate(all="ignore"):
        a, b = (np.asarray(side, np.float64) - np.mean(side) for side in (left, right))
        value = float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))
    return max(-1.0, min(1.0, value)) if math.isfinite(value) else None
