"""What a server's command says about embeddings, in the flags of llama-server."""

from collections.abc import Sequence
from itertools import pairwise
from typing import get_args

from crux_contracts.model.encoder import Pooling


def apis_told(command: Sequence[str]) -> list[str]:
    """The API that it is started for. Such a server may still answer a chat request, but not usefully."""
    words = _words(command)
    if {"--rerank", "--reranking"} & set(words) or ("--pooling", "rank") in pairwise(words):
        return ["rerank"]
    return ["embeddings"] if {"--embedding", "--embeddings"} & set(words) else []


def pooling_told(command: Sequence[str]) -> str | None:
    told = [value for flag, value in pairwise(_words(command)) if flag == "--pooling"]
    return told[-1] if told and told[-1] in get_args(Pooling) else None


def _words(command: Sequence[str]) -> list[str]:
    """Also those inside `sh -c`, and those after `=`."""
    return " ".join(command).replace("=", " ").split()
