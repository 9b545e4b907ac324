"""One position of a parity measurement."""

from crux_contracts.model.base import Closed, Count


class Position(Closed):
    """`kl` is of the subject from the reference, in nats. A figure is null where the logits allow none."""

    position: Count
    token_id: Count
    cosine: float | None
    kl: float | None
    same_top1: bool
