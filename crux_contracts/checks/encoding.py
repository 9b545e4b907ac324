"""Asking an encoder, and telling whether two of its results are the same."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from crux_contracts.plugin import (
    QUERY,
    RIGHT,
    Client,
    Counterexamples,
    Json,
    Observation,
    Outcome,
    Reply,
    Result,
    Settled,
    edited,
    no_answer,
    quoted,
    with_results,
)

Values = Sequence[float]
Inputs = Sequence[str | Sequence[int]] | str | Sequence[int]
"""A list of inputs, or one. Each is a text, or the ids of its tokens."""

_ABSENT = (404, 405, 501)


def request_for(client: Client, inputs: Inputs, **parameters: Any) -> Json:
    """A reranker takes the inputs as documents."""
    if client.api.task == "rerank":
        return {"query": QUERY, "documents": inputs} | parameters
    return {"input": inputs} | parameters


def accepted(client: Client, reply: Reply, optional: str | None = None) -> Reply:
    """Anything but a readable reply settles the case. A server may refuse what is `optional` with a 4xx."""
    if reply.status == 200:
        return client.accepted(reply)
    told = f"status {reply.status}: {reply.error}"
    if reply.status in _ABSENT:
        raise Settled(reply.unsupported(f"the server refuses `{client.api.path}` with {told}"))
    if optional and 400 <= (reply.status or 0) < 500:
        ask(client, ["Hello."])
        raise Settled(reply.unsupported(f"the server refuses {optional} with {told}"))
    raise Settled(no_answer(f"a valid request got {told}")._replace(exchange=reply.number))


def ask(client: Client, inputs: Inputs, optional: str | None = None, **more: Any) -> Reply:
    return accepted(client, client.ask(request_for(client, inputs, **more)), optional)


def in_order(reply: Reply, count: int) -> list[Values]:
    """The values for each of that many inputs. Settles the case unless each has exactly one result."""
    results = reply.content.results
    if len(results) != count:
        raise Settled(reply.wrong(f"{count} inputs got {len(results)} results"))
    by_place = {one.place: one.values for one in results}
    if lacking := [at for at in range(count) if at not in by_place]:
        raise Settled(reply.wrong(f"of {count} inputs, no result has the `index` {lacking[0]}"))
    if reply.flaws:
        raise Settled(reply.wrong(*(f"the response breaks the API: {one}" for one in reply.flaws)))
    return [by_place[at] for at in range(count)]


def scale_of(results: Sequence[Values]) -> float:
    """What a distance is measured in: the length of a vector, or the range of the scores."""
    if len(results[0]) == 1:
        return max(one[0] for one in results) - min(one[0] for one in results)
    return max(math.hypot(*one) for one in results)


def distance(first: Values, second: Values, scale: float) -> float:
    if len(first) != len(second):
        return math.inf
    apart = math.dist(first, second)
    return apart / scale if scale else math.inf if apart else 0


def at_length_one(vector: Values) -> Values:
    length = math.hypot(*vector)
    return [one / length for one in vector] if length else vector


def how_far(got: Values, expected: Values, scale: float) -> str:
    if len(got) != len(expected):
        return f"has {len(got)} values, and not {len(expected)}"
    return f"is off by {distance(got, expected, scale):.2g}"


class Alone:
    """What the server gives for each of these texts in a request of its own."""

    def __init__(self, client: Client, texts: Sequence[str], limit: float) -> None:
        self.replies = [ask(client, [one]) for one in texts]
        self.values = {text: in_order(reply, 1)[0] for text, reply in zip(texts, self.replies, strict=True)}
        self.scale, self._limit = scale_of(list(self.values.values())), limit
        if len(set(map(tuple, self.values.values()))) == 1:
            raise Settled(self.replies[-1].wrong(f"{len(texts)} different texts all get the same result"))

    def is_near(self, first: Values, second: Values) -> bool:
        return distance(first, second, self.scale) <= self._limit

    def holds_for(self, reply: Reply, texts: Sequence[str], where: str) -> Outcome:
        """Whether each of the texts has that result in this reply too."""
        return self.holds_in(reply, list(zip(texts, in_order(reply, len(texts)), strict=True)), where)

    def holds_in(self, reply: Reply, results: Sequence[tuple[str, Values]], where: str) -> Outcome:
        for text, got in results:
            if self.is_near(got, self.values[text]):
                continue
            if owners := [other for other, its in self.values.items() if self.is_near(got, its)]:
                return reply.wrong(f"{where}, {quoted(text)} gets the result of {quoted(owners[0])}")
            far = how_far(got, self.values[text], self.scale)
            return reply.wrong(f"{where}, {quoted(text)} gets another result than alone, which {far}")
        return RIGHT


def spoilt(**edits: Callable[[Reply], Json]) -> Counterexamples:
    """Counterexamples. Each gives arguments of `with_results` for the last reply that has results."""

    def examples(good: Observation) -> dict[str, Observation]:
        replies = [Reply(*one) for one in enumerate(good.exchanges or ())]
        last = [one for one in replies if one.content.results][-1]
        return {
            name.replace("_", "-"): edited(
                good, lambda reply: reply.number == last.number, **with_results(last, **edit(last))
            )
            for name, edit in edits.items()
        }

    return examples


def each(change: Callable[[Result], Result]) -> Callable[[Reply], Json]:
    return lambda reply: {"results": list(map(change, reply.content.results))}


def _crossed(reply: Reply) -> Json:
    first = reply.content.results[0].values
    return each(lambda one: one._replace(values=first))(reply)


_other = each(lambda one: one._replace(values=tuple(-value - 1 for value in one.values)))
OTHER_VALUES = spoilt(other_values=_other)
CROSSED = spoilt(
    other_values=_other,
    all_get_the_first=_crossed,
    one_is_lost=lambda reply: {"results": reply.content.results[1:]},
)
