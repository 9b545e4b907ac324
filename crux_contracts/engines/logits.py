"""The full logits at every position of a text, out of the files that engines write."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from crux_contracts.engines.protocol import AllLogits
from crux_contracts.model.observation import Observation


def from_gguf(seen: Observation, results: Path) -> AllLogits:
    """As `llama-results` writes them."""
    from gguf import GGUFReader

    def read() -> AllLogits:
        tensors = {tensor.name: np.array(tensor.data) for tensor in GGUFReader(results).tensors}
        tokens = tensors["tokens"].ravel().tolist()
        return AllLogits(seen.but(ids=tokens), tensors["logits"].reshape(len(tokens), -1))

    return _if_readable(seen, read)


def from_npy(seen: Observation, results: Path) -> AllLogits:
    return _if_readable(seen, lambda: AllLogits(seen, np.load(results)))


def _if_readable(seen: Observation, read: Callable[[], AllLogits]) -> AllLogits:
    if seen.status != 0 or seen.exceeded:
        return AllLogits(seen)
    try:
        return read()
    except (OSError, EOFError, ValueError, LookupError):
        return AllLogits(seen.but(fault="unparseable"))
