"""How far an engine's greedy reply is from what the source weights would have said, token for token.

Tokens are known by their bytes, since servers give no ids, and every number is a natural logarithm.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.model.observation import ReplyDrift, TokenDrift
from crux_contracts.outcome import RIGHT, Outcome, no_answer, unmeasured, wrong

if TYPE_CHECKING:  # Every engine imports this module, and none needs the contract's models.
    from crux_contracts.model.criteria import Limits

_TINY = 1e-9  # a listed mass can round to 1, which leaves nothing for the rest
_MAX_EXPONENT = 700

Logprobs = Mapping[bytes, float]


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

    def __str__(self) -> str:
        return (
            f"KL {self.kl:.4g}; perplexity ratio {self.perplexity_ratio:.4f}; "
            f"top-1 {self.top1:.3f}; {self.tokens} tokens"
        )


def token_drift(scored: ScoredToken) -> TokenDrift:
    """Raises `CannotJudge` if the token was not really scored."""
    token, engine, reference = scored
    if token not in engine or not engine.keys() <= reference.keys():
        raise CannotJudge(f"the reply token {token!r} lacks a logprob on one side")
    if not all(-math.inf < value <= 1e-4 for value in (*engine.values(), *reference.values())):
        raise CannotJudge(f"the reply token {token!r} has a logprob that is no probability")
    return TokenDrift(
        kl=round(bucketed_kl(reference, engine), 9),
        surprise=round(engine[token] - reference[token], 9),
        same_top1=reference[token] == max(reference.values()),
    )


def drift_of(replies: Sequence[ReplyDrift]) -> Drift:
    """The figures for all the reply tokens of one set."""
    tokens = [token for reply in replies for token in reply.tokens]
    count = len(tokens) or 1
    surprise = sum(token.surprise / count for token in tokens)
    return Drift(
        tokens=len(tokens),
        kl=sum(token.kl for token in tokens) / count,
        perplexity_ratio=math.exp(max(-_MAX_EXPONENT, min(surprise, _MAX_EXPONENT))),
        top1=sum(token.same_top1 for token in tokens) / count,
    )


def drift_outcome(replies: Sequence[ReplyDrift], owed: int, limits: "Limits") -> Outcome:
    if len(replies) != owed or not all(reply.tokens for reply in replies):
        return unmeasured(f"{sum(bool(reply.tokens) for reply in replies)} of {owed} replies were scored")
    for number, reply in enumerate(replies, 1):
        if reply.prompt_tokens is None:
            return unmeasured("it gave no count of its prompt tokens")
        if reply.prompt_tokens != reply.template_tokens:
            counts = f"{reply.prompt_tokens} tokens, and the chat template gives {reply.template_tokens}"
            return no_answer(f"it read prompt {number} as {counts}")
    if faults := list(_over_budget(drift := drift_of(replies), limits)):
        return wrong("; ".join(faults))
    if drift.tokens < limits.min_tokens:
        return unmeasured(f"{drift.tokens} reply tokens of at least {limits.min_tokens}")
    return RIGHT


def _over_budget(drift: Drift, limits: "Limits") -> Iterator[str]:
    ratio, bound = drift.perplexity_ratio, limits.max_perplexity_ratio
    if limits.max_mean_kl is not None and drift.kl > limits.max_mean_kl:
        yield f"KL {drift.kl:.6f} is over {limits.max_mean_kl}"
    if bound is not None and max(ratio, 1 / ratio) > bound:
        yield f"perplexity ratio {ratio:.4f} is not within a factor of {bound}"
    if limits.min_top1 is not None and drift.top1 < limits.min_top1:
        yield f"top-1 agreement {drift.top1:.4f} is under {limits.min_top1}"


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
