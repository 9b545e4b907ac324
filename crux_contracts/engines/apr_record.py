"""What `apr parity --json` prints. Its own verdicts are not read."""

from crux_contracts.model.base import Count, Filled, Tolerant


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
