"""A tokenizer receipt: each model's token ids compared with another engine's, over a corpus."""

from typing import Literal

from pydantic import Field

from crux_contracts.model.base import Count, Sha256, Text, Tolerant
from crux_contracts.model.upstream.stamp import Stamped


class TokenizerRow(Tolerant):
    sha256: Sha256 | None = None
    file: Text | None = None
    verdict: Text | None = None
    corpus_sha256: Text | None = None
    comparator_sha: Text | None = None
    tokens_compared: Count | None = None
    mismatches: Count | None = None
    roundtrip_ok: bool | None = None


class TokenizerReceipt(Stamped):
    format: Literal["apr-tokenizer-parity-receipt/v1"] = Field(alias="schema")
    rows: list[TokenizerRow] = []
