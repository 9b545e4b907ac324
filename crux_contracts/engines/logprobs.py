"""The logprobs in a server's reply. Tokens are known by their spelling, since servers need give no ids."""

import math
from typing import NamedTuple

from crux_contracts.documents.json_values import as_count, as_text, dig
from crux_contracts.engines.endpoint import Failed
from crux_contracts.engines.protocol import ReplyToken, Unavailable
from crux_contracts.model.observation import Observation

TOP_LOGPROBS = 16
_FEWEST_IN_A_COMPLETION = 5  # the most that OpenAI's own route gives
_LOWEST = -200
_MOST_MASS = 1.001  # rounding can take a sum of probabilities a little over 1


class Generated(NamedTuple):
    text: str
    top: list[tuple[str, float]]


def completion_tokens(body: object) -> list[Generated]:
    """From `/api/generate` or `/v1/completions`, which has two forms. Raises as `reply_tokens` does."""
    logprobs = dig(body, "choices", 0, "logprobs")
    entries, texts, tops = (dig(logprobs, key) for key in ("content", "tokens", "top_logprobs"))
    entries = entries or dig(body, "logprobs")
    if isinstance(texts, list) and isinstance(tops, list) and all(isinstance(top, dict) for top in tops):
        entries = [
            {"token": text, "top_logprobs": [{"token": one, "logprob": value} for one, value in top.items()]}
            for text, top in zip(texts, tops, strict=False)
        ]
    if not entries or not isinstance(entries, list):
        raise Unavailable("the server sent no logprobs")
    return [
        Generated(
            _spelling(entry).decode(errors="replace"),
            [(one.decode(errors="replace"), value) for one, value in _top(entry, _FEWEST_IN_A_COMPLETION)],
        )
        for entry in entries
    ]


def reply_tokens(body: object) -> list[ReplyToken]:
    """Raises `Unavailable` unless the whole reply has its lists, and `Failed` if one is impossible."""
    choice = dig(body, "choices", 0)
    entries = dig(choice, "logprobs", "content")
    if not entries or not isinstance(entries, list):
        raise Unavailable("the server sent no logprobs")
    tokens = [ReplyToken(_spelling(entry), _top(entry)) for entry in entries]
    # The end token may have no entry.
    generated = as_count(dig(body, "usage", "completion_tokens")) or 0
    text = (as_text(dig(choice, "message", "content")) or "").strip()
    spelt = b"".join(token.spelling for token in tokens).decode(errors="replace")
    if len(tokens) < generated - 1 or text not in spelt:
        raise Unavailable("the server's logprobs do not cover its reply")
    return tokens


def _top(entry: object, fewest: int = TOP_LOGPROBS) -> list[tuple[bytes, float]]:
    listed = dig(entry, "top_logprobs")
    count = len(listed) if isinstance(listed, list) else 0
    if count < fewest:
        raise Unavailable(f"the server sent {count} of {TOP_LOGPROBS} top_logprobs")
    top = [(_spelling(one), _logprob(one)) for one in listed[:TOP_LOGPROBS]]
    # Logprobs that are too high all round would have a KL of 0 from any reference.
    if (mass := sum(math.exp(value) for _, value in top)) > _MOST_MASS:
        raise Failed(Observation(status=0, fault=f"bad_logprob: the probabilities add up to {mass:.4g}"))
    return top


def _spelling(entry: object) -> bytes:
    spelt, text = dig(entry, "bytes"), as_text(dig(entry, "token"))
    if isinstance(spelt, list) and all(type(byte) is int and 0 <= byte < 256 for byte in spelt):
        return bytes(spelt)
    if spelt is None and text is not None:
        return text.encode()
    raise Failed(Observation(status=0, fault="unparseable"))


def _logprob(entry: object) -> float:
    """llama-server sends null for NaN, and the lowest float for a probability that underflows."""
    value = dig(entry, "logprob")
    if type(value) not in (int, float) or not -math.inf < value <= 1e-4:
        raise Failed(Observation(status=0, fault=f"bad_logprob: {str(value)[:40]}"))
    return float(max(min(value, 0), _LOWEST))
