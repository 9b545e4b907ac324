"""How far an engine's greedy reply is from what the source weights would have said, token for token.

Tokens are known by their bytes, since servers give no ids, and every number is a natural logarithm.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from crux_contracts.errors import CannotJudge

Logprobs = Mapping[bytes, float]

_TINY = 1e-9  # a listed mass can round to 1, which leaves nothing for the rest
_MAX_EXPONENT = 700


class ScoredToken(NamedTuple):
    """One token of the engine's reply.

    `engine` is the top list that the server sent. `reference` is the source weights' own top list after
    the same prefix, with their figure for each token of `engine` added.
    """

    token: bytes
    engine: Logprobs
    reference: Logprobs


class Drift(NamedTuple):
    """`kl` is a mean over tokens. `perplexity_ratio` is the reference's on the reply over the engine's."""

    tokens: int
    kl: float
    perplexity_ratio: float
    top1: float


def drift_of(scored: Sequence[ScoredToken]) -> Drift:
    """The figures for all the reply tokens of one set. Raises `CannotJudge` if one was not really scored."""
    if not scored:
        raise CannotJudge("no reply token came with logprobs")
    for index, (token, engine, reference) in enumerate(scored):
        if token not in engine or not engine.keys() <= reference.keys():
            raise CannotJudge(f"reply token {index}, {token!r}, lacks a logprob on one side")
        if not all(-math.inf < value <= 1e-4 for value in (*engine.values(), *reference.values())):
            raise CannotJudge(f"reply token {index}, {token!r}, has a logprob that is no probability")
    surprise = fmean(one.engine[one.token] - one.reference[one.token] for one in scored)
    return Drift(
        tokens=len(scored),
        kl=fmean(bucketed_kl(one.reference, one.engine) for one in scored),
        perplexity_ratio=math.exp(max(-_MAX_EXPONENT, min(surprise, _MAX_EXPONENT))),
        top1=fmean(one.reference[one.token] == max(one.reference.values()) for one in scored),
    )


def bucketed_kl(reference: Logprobs, engine: Logprobs) -> float:
    """KL of the engine from the reference, over the tokens of both lists and one bucket for the rest.

    A token that the engine did not list is at most as likely as its last listed one. Within that bound it
    is given the share that is kindest to the engine, so the result is never above the true KL.
    """
    total = sum(math.exp(reference[token]) * (reference[token] - value) for token, value in engine.items())
    engine_left = max(_TINY, 1 - sum(map(math.exp, engine.values())))
    reference_left = max(_TINY, 1 - sum(math.exp(reference[token]) for token in engine))
    cap = min(engine.values())
    for value in sorted((value for token, value in reference.items() if token not in engine), reverse=True):
        if value + math.log(engine_left / reference_left) <= cap:
            break  # this and all that follow share what is left in proportion, as one bucket does
        total += math.exp(value) * (value - cap)
        engine_left = max(_TINY, engine_left - math.exp(cap))
        reference_left = max(_TINY, reference_left - math.exp(value))
    return max(0.0, total + reference_left * math.log(reference_left / engine_left))
