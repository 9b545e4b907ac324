"""`evidence/crux/hf-sources.yaml`: the unquantised weights that each GGUF was made from.

A revision is any text here. `shapes/hf-sources.ttl` decides whether it is a pin.
"""

import re
from typing import Literal

from pydantic import Field

from crux_contracts.model.base import Filled, Sha256, Text, Tolerant


def is_commit(revision: str | None) -> bool:
    return revision is not None and re.fullmatch(r"[0-9a-fA-F]{40}", revision) is not None


class PublishedFile(Tolerant):
    """Where the GGUF was published. A file that was converted locally has no such block."""

    repo: Text | None = None
    revision: Text | None = None
    file: Text | None = None
    lfs_sha256_matches: bool | None = None


class Weights(Tolerant):
    repo: Text | None = None
    revision: Text | None = None
    dtype: Filled = "bfloat16"


class ModelSource(Tolerant):
    gguf: PublishedFile | None = None
    hf: Weights | None = None


class HfSources(Tolerant):
    """`sources` is keyed by the GGUF file's SHA-256."""

    format: Literal["crux-hf-sources/v1"] = Field("crux-hf-sources/v1", alias="schema")
    sources: dict[Sha256, ModelSource]

    def pinned(self, sha256: str) -> tuple[str, str, str] | None:
        """The repo, revision and dtype of a GGUF's source weights. None unless they are pinned."""
        source = self.sources.get(sha256.lower())
        weights = source.hf if source else None
        if weights and weights.repo and weights.revision and is_commit(weights.revision):
            return weights.repo, weights.revision.lower(), weights.dtype
        return None
