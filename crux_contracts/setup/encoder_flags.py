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


def options_told(command: Sequence[str], *, on_our_models: bool) -> dict[str, object]:
    """Those of the check `embeddings`. The random model states no pooling, so it needs a server that does."""
    values = dict(pairwise(_words(command)))
    options: dict[str, object] = {} if values.get("--embd-normalize", "2") == "2" else {"normalized": False}
    if on_our_models and (pooling := values.get("--pooling")) in get_args(Pooling):
        options |= {"pooling": pooling} | ({} if pooling == "cls" else {"decoder": True})
    return options


def _words(command: Sequence[str]) -> list[str]:
    """Also those inside `sh -c`, and those after `=`."""
    return " ".join(command).replace("=", " ").split()
