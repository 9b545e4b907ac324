import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Self

from crux_contracts.checks.encoder_check import PLAIN_TEXTS, TINY_ERROR, TOO_LONG, EncoderCheck, errors_of
from crux_contracts.checks.encoding import (
    CROSSED,
    OTHER_VALUES,
    Alone,
    Values,
    ask,
    at_length_one,
    distance,
    each,
    how_far,
    in_order,
    spoilt,
)
from crux_contracts.plugin import (
    ANSWER,
    ENCODER_CONTEXT,
    QUERY,
    RIGHT,
    SHORT,
    Api,
    ApiCase,
    Client,
    Expected,
    Outcome,
    Pooling,
    TinyEncoder,
    quoted,
)

_DIMENSIONS = 32
_LENGTH_ERROR = 0.01
"""Rounding each value to bfloat16 moves a length by less than 0.004."""
_IDS = ([42, 43, 44], [45], [46, 47, 48, 49, 50], [44, 43, 42])
_TOKEN_ARRAYS = "an `input` of tokens"
_DOUBLED = spoilt(
    not_normalized=each(lambda one: one._replace(values=tuple(2 * value for value in one.values)))
)


class Embeddings(EncoderCheck):
    """Each embedding is of its own input, in any batch, order and encoding, and agrees with transformers.

    A vector may be off by `max_error` of its length. The [tiny encoder](embeddings.md) needs no `reference`,
    and is pooled as `pooling` says. A real model is held against transformers if `reference` names a file
    that `models reference` wrote. With a baseline, each vector must be as it was.

    `normalized: false` is for a server whose vectors need not have the length 1. With `decoder: true` the
    random model is embedded too, which reaches the caches and chunks that an encoder does not use.
    """

    task = "embed"
    tasks = frozenset({task})

    pooling: Pooling = "mean"
    normalized: bool = True
    decoder: bool = False

    def own_cases(self, limit: float) -> Iterable[ApiCase]:
        return [
            ApiCase("string", partial(_takes_a_string, limit), OTHER_VALUES),
            *[ApiCase("unit-length", _is_normalized, _DOUBLED, basis="convention")] * self.normalized,
            ApiCase("float", partial(_is_encoded, "float", limit), CROSSED, ["encoding_format"]),
            ApiCase("base64", partial(_is_encoded, "base64", limit), CROSSED, ["encoding_format"]),
            ApiCase("tokens", partial(_takes_tokens, limit), CROSSED, ["tokens"]),
            ApiCase("dimensions", partial(_is_shortened, limit), CROSSED, ["dimensions"]),
        ]

    def encoder_cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield from super().encoder_cases_on(api)
        yield ApiCase("reference-tokens", self._agrees_on_tokens, CROSSED, ["tokens"], "convention")
        yield ApiCase("truncate", self._keeps_the_start, OTHER_VALUES, ["truncate"])

    def random_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return self.on_any_model(self.max_error) if self.decoder else ()

    def of_the_tiny_model(self, text: str) -> Expected:
        return TinyEncoder("embed").expected(text, self.pooling)

    def comparable(self, got: Values) -> Values:
        """`unit-length` judges the length."""
        return at_length_one(got)

    def readings(self, expected: Sequence[Expected]) -> Iterator[tuple[list[Values], list[Values]]]:
        yield [one.values for one in expected], [one.control for one in expected]

    def knows_the_answer(self, client: Client) -> Outcome:
        replies, (query, *vectors) = self.each_alone(client, [QUERY, *SHORT])
        nearest = SHORT[min(range(len(SHORT)), key=lambda at: distance(query, vectors[at], 1))]
        why = f"the model finds {quoted(nearest)} nearest to {quoted(QUERY)}"
        return RIGHT if nearest == ANSWER else replies[-1].cannot_tell(why)

    def weaker_than(self, old: Self) -> bool:
        has_fewer_cases = old.normalized > self.normalized or old.decoder > self.decoder
        return super().weaker_than(old) or self.pooling != old.pooling or has_fewer_cases

    def _agrees_on_tokens(self, client: Client) -> Outcome:
        expected = list(map(self.of_the_tiny_model, PLAIN_TEXTS[:-1]))
        reply = ask(client, [one.ids for one in expected], _TOKEN_ARRAYS)
        got = list(map(at_length_one, in_order(reply, len(expected))))
        return self.compared([reply] * len(got), got, expected, TINY_ERROR)

    def _keeps_the_start(self, client: Client) -> Outcome:
        """A server may leave a few tokens spare."""
        text = self.text_of(TOO_LONG)
        reply = ask(client, [text], "`truncate`", truncate=True)
        got = at_length_one(in_order(reply, 1)[0])
        starts = (" ".join(text.split()[: ENCODER_CONTEXT - spare]) for spare in range(2, 6))
        if any(errors_of([got], [self.of_the_tiny_model(one).values])[0] <= TINY_ERROR for one in starts):
            return RIGHT
        return reply.wrong(f"with `truncate`, an input is not embedded as its first {ENCODER_CONTEXT} tokens")


def _takes_a_string(limit: float, client: Client) -> Outcome:
    alone = Alone(client, SHORT[:2], limit)
    return alone.holds_for(ask(client, SHORT[0]), SHORT[:1], "as a string and not a list")


def _is_normalized(client: Client) -> Outcome:
    for texts in (SHORT[:1], SHORT):
        reply = ask(client, texts)
        for text, vector in zip(texts, in_order(reply, len(texts)), strict=True):
            if abs((length := math.hypot(*vector)) - 1) > _LENGTH_ERROR:
                return reply.wrong(f"the embedding of {quoted(text)} has the length {length:.3g}, and not 1")
    return RIGHT


def _is_encoded(encoding: str, limit: float, client: Client) -> Outcome:
    alone, what = Alone(client, SHORT, limit), f"`encoding_format: {encoding}`"
    if any(one.content.results[0].is_base64 for one in alone.replies):
        return alone.replies[0].wrong("with no `encoding_format`, an embedding is not a list of numbers")
    reply = ask(client, SHORT, what, encoding_format=encoding)
    outcome = alone.holds_for(reply, SHORT, f"with {what}")
    if outcome.correct and any(one.is_base64 != (encoding == "base64") for one in reply.content.results):
        return reply.wrong(f"{what} was ignored")
    return outcome


def _takes_tokens(limit: float, client: Client) -> Outcome:
    """No text is known to have these ids, so a flat list is held against a list of lists."""
    flat = [in_order(ask(client, one, _TOKEN_ARRAYS), 1)[0] for one in _IDS]
    reply = ask(client, _IDS, _TOKEN_ARRAYS)
    if len(set(map(tuple, flat[:3]))) < 3:
        return reply.wrong("different lists of tokens get the same embedding")
    for ids, error in zip(_IDS, errors_of(in_order(reply, len(_IDS)), flat), strict=True):
        if error > limit:
            return reply.wrong(f"in a batch, the tokens {ids} get another result than alone")
    return RIGHT


def _is_shortened(limit: float, client: Client) -> Outcome:
    """The reference allows it only for some models, so a server may also leave the vector whole."""
    alone = Alone(client, SHORT, limit)
    whole = list(alone.values.values())
    size = min(_DIMENSIONS, max(len(whole[0]) // 2, 2))
    reply = ask(client, SHORT, "`dimensions`", dimensions=size)
    got = in_order(reply, len(SHORT))
    if alone.holds_for(reply, SHORT, "").correct:
        return reply.unsupported(f"the server ignores `dimensions`, and gives all {len(whole[0])}")
    for text, vector, its in zip(SHORT, got, whole, strict=True):
        start = [one * math.hypot(*its) for one in at_length_one(its[:size])]
        # A few values of many have more of the noise, for their length.
        if distance(vector, start, alone.scale) > 2 * limit:
            far = how_far(vector, start, alone.scale)
            return reply.wrong(
                f"with `dimensions: {size}`, {quoted(text)} does not get the start of its vector at the same "
                f"length: it {far}"
            )
    return RIGHT
