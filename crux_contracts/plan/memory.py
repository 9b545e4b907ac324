"""The memory rule: a context that cannot fit on a host owes an honest refusal there, not an answer."""

from crux_contracts.plan.cell import OwedHost, OwedModel, Rung


def needed_bytes(model: OwedModel, rung: Rung | None) -> int | None:
    """Weights, key-value cache and workspace. None if any term is unknown."""
    if rung is None or rung.tokens is None:
        return None
    if model.weights_bytes is None or model.kv_bytes_per_token is None or model.workspace_bytes is None:
        return None
    return model.weights_bytes + model.kv_bytes_per_token * rung.tokens + model.workspace_bytes


def fits(host: OwedHost, model: OwedModel, rung: Rung | None) -> bool:
    """Against the host's total GPU memory, so a busy GPU excuses nothing. What is unknown is owed in full."""
    needed = needed_bytes(model, rung)
    return needed is None or host.gpu_memory_bytes is None or needed <= host.gpu_memory_bytes
