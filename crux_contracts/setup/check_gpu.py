"""What `check` writes in a project about this machine's GPU."""

import os
from collections.abc import Sequence
from dataclasses import replace

from crux_contracts.setup.check_run import CheckResult
from crux_contracts.setup.draft import Draft
from crux_contracts.system.gpu import gpu_backend


def why_unproven(given: str | None) -> str | None:
    """Only NVIDIA's driver is asked, so for another GPU the cause is known."""
    backend = gpu_backend(os.environ)
    return given or (None if backend in (None, "cuda") else f"{backend} gives no figure for a process")


def with_unproven_memory(draft: Draft, reason: str | None) -> Draft:
    return replace(draft, unproven={**draft.unproven, "gpu-memory": reason}) if reason else draft


def on_the_backend_seen(
    draft: Draft, results: Sequence[CheckResult], reason: str | None
) -> tuple[Draft, list[str]]:
    """Also what to tell the user. On a `cpu` host, `measure` would hide the GPU that was just used."""
    if (backend := gpu_backend(os.environ)) is None or "command" not in draft.settings:
        return draft, []
    if not any(one.seen.may_use_gpu for one in results):
        return draft, ["the server left the GPU alone, so the host's backend is cpu"]
    unproven = dict.fromkeys(("gpu-use", "gpu-memory"), reason) if reason else {}
    saved = replace(draft, backend=backend, unproven={**draft.unproven, **unproven})
    return saved, [f"the host's backend is {backend}; if the server does not use the GPU, change it to cpu"]
