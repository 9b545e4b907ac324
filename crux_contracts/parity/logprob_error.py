"""The largest error in logprob at one position, from an engine's full logits or from its top list.

KL would hide an error wherever one token takes nearly all of the probability.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crux_contracts.parity.logits import log_softmax

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def error_of_logits(logits: "NDArray[np.floating]", reference: "NDArray[np.floating]") -> float:
    """Over the whole vocabulary. It is not finite if a logit is not."""
    return float(abs(log_softmax(logits.astype(float)) - log_softmax(reference.astype(float))).max())


def error_of_top(
    top: Sequence[tuple[str, float]], reference: "NDArray[np.floating]", ids: Mapping[str, int]
) -> float:
    """The least error that the list allows. `ids` names only some tokens, and so bounds the others.

    A token that was not listed is at most as likely as the last that was.
    """
    import numpy as np

    expected = log_softmax(reference.astype(float))
    listed = [ids[token] for token, _ in top if token in ids]
    best_unnamed = np.delete(expected, list(ids.values())).max(initial=-np.inf)
    errors = [
        abs(logprob - expected[ids[token]]) if token in ids else logprob - best_unnamed
        for token, logprob in top
    ]
    best_unlisted = np.delete(expected, listed).max(initial=-np.inf)
    return float(max(0.0, *errors, best_unlisted - min(logprob for _, logprob in top)))
