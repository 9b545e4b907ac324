"""The logprobs in a server's reply. Tokens are known by their spelling, since servers need give no ids."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.apis.content import Chunk, Content, Logprob, Usage
from crux_contracts.engines.protocol import ReplyToken, Unavailable
from crux_contracts.engines.routes import CHAT, COMPLETIONS, OLLAMA_GENERATE, decoded
from crux_contracts.model.check import Failed
from crux_contracts.model.observation import Observation

TOP_LOGPROBS = 16
_FEWEST_IN_A_COMPLETION = 5  # the most that OpenAI's own route gives
_LOWEST = -200
_MOST_MASS = 1.001  # rounding can take a sum of probabilities a little over 1


class Generated(NamedTuple):
    text: str
    top: list[tuple[str, float]]


def completion_tokens(body: str, route: str = COMPLETIONS) -> tuple[int | None, list[Generated]]:
    """As `reply_tokens`, from that route or `/api/generate`."""
    content = _whole(route, body)
    content = content if content.choices else _whole(OLLAMA_GENERATE, body)
    return (content.usage or Usage()).prompt_tokens, [
        Generated(
            entry.utf8.decode(errors="replace"),
            [(one.decode(errors="replace"), value) for one, value in _top(entry, _FEWEST_IN_A_COMPLETION)],
        )
        for entry in _entries(content)
    ]


def reply_tokens(body: str) -> tuple[int | None, list[ReplyToken]]:
    """The length of the prompt, and the tokens of a chat reply.

    Raises `Unavailable` unless the whole reply has its lists, and `Failed` if one is impossible.
    """
    content = _whole(CHAT, body)
    tokens = [ReplyToken(entry.utf8, _top(entry)) for entry in _entries(content)]
    usage, spelt = content.usage or Usage(), b"".join(token.spelling for token in tokens)
    # The end token may have no entry.
    is_short = len(tokens) < (usage.completion_tokens or 0) - 1
    if is_short or content.first.text.strip() not in spelt.decode(errors="replace"):
        raise Unavailable("the server's logprobs do not cover its reply")
    return usage.prompt_tokens, tokens


def _whole(route: str, body: str) -> Content:
    return decoded(route, [Chunk(0, body.encode())], is_stream=False)


def _entries(content: Content) -> Sequence[Logprob]:
    if not content.first.logprobs:
        raise Unavailable("the server sent no logprobs")
    return content.first.logprobs


def _top(entry: Logprob, fewest: int = TOP_LOGPROBS) -> list[tuple[bytes, float]]:
    if len(entry.alternatives) < fewest:
        raise Unavailable(f"the server sent {len(entry.alternatives)} of {TOP_LOGPROBS} top_logprobs")
    top = [(one.utf8, _logprob(one)) for one in entry.alternatives[:TOP_LOGPROBS]]
    # Logprobs that are too high all round would have a KL of 0 from any reference.
    if (mass := sum(math.exp(value) for _, value in top)) > _MOST_MASS:
        raise Failed(Observation(status=0, fault=f"bad_logprob: the probabilities add up to {mass:.4g}"))
    return top


def _logprob(entry: Logprob) -> float:
    """llama-server sends null for NaN, and the lowest float for a probability that underflows."""
    value = None if entry.logprob == -math.inf else entry.logprob
    if value is None or value > 1e-4:
        raise Failed(Observation(status=0, fault=f"bad_logprob: {str(value)[:40]}"))
    return float(max(min(value, 0), _LOWEST))
