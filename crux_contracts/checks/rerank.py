import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from crux_contracts.checks.encoder_check import PLAIN_TEXTS, EncoderCheck, among
from crux_contracts.checks.encoding import (
    CROSSED,
    OTHER_VALUES,
    Alone,
    Values,
    ask,
    each,
    in_order,
    spoilt,
)
from crux_contracts.plugin import (
    ANSWER,
    QUERY,
    RIGHT,
    SHORT,
    ApiCase,
    Client,
    Expected,
    Outcome,
    quoted,
)

_OTHER_QUERY = "When does the train leave?"
_MISQUOTED = spoilt(other_document=each(lambda one: one._replace(document="Another.")))


class Rerank(EncoderCheck):
    """Each score is of its own document, in any batch and order, and agrees with transformers.

    A score may be a logit or its sigmoid, and may be off by `max_error` of the range of the scores. The
    [tiny reranker](embeddings.md) needs no `reference`. A real model is held against transformers if
    `reference` names a file that `models reference` wrote. With a baseline, each score must be as it was.
    """

    task = "rerank"
    tasks = frozenset({task})

    def own_cases(self, limit: float) -> Iterable[ApiCase]:
        return [
            ApiCase("other-query", partial(_reads_the_query, limit), CROSSED),
            ApiCase("objects", partial(_takes_objects, limit), CROSSED),
            *(
                ApiCase(f"top-n/{name}", partial(_keeps_the_best, count, limit), OTHER_VALUES, ["top_n"])
                for name, count in (("one", 1), ("some", 3), ("all", len(SHORT)), ("more", len(SHORT) + 2))
            ),
            ApiCase("return-documents", _returns_documents, _MISQUOTED, ["return_documents"]),
        ]

    def reference_cases(self, expected: Callable[[], Sequence[Expected]], limit: float) -> Iterable[ApiCase]:
        yield from super().reference_cases(expected, limit)
        yield ApiCase(
            "segments", partial(self._has_segments, expected, limit), OTHER_VALUES, basis="convention"
        )

    def readings(self, expected: Sequence[Expected]) -> Iterator[tuple[list[Values], list[Values]]]:
        """A server that has one segment fails `segments` alone, so that this fault hides no other."""
        control: list[Values] = [one.control for one in expected]
        for logits in ([one.values for one in expected], [one.one_segment or one.values for one in expected]):
            yield list(logits), control
            yield list(map(_sigmoid, logits)), list(map(_sigmoid, control))

    def knows_the_answer(self, client: Client) -> Outcome:
        replies, scores = self.each_alone(client, SHORT)
        best = SHORT[max(range(len(SHORT)), key=lambda at: scores[at][0])]
        why = f"the model finds {quoted(best)} the best answer to {quoted(QUERY)}"
        return RIGHT if best == ANSWER else replies[-1].cannot_tell(why)

    def _has_segments(
        self, expected: Callable[[], Sequence[Expected]], limit: float, client: Client
    ) -> Outcome:
        replies, got = self.each_alone(client, PLAIN_TEXTS)
        rows = among(PLAIN_TEXTS, expected())
        outcome = self.compared(replies, got, [one.but(one_segment=None) for one in rows], limit)
        if outcome.measured and not outcome.correct and self.compared(replies, got, rows, limit).correct:
            why = "the model is not told where the query ends: its scores are those with every token type 0"
            return outcome._replace(why=why, notes=(outcome.why or "",))
        return outcome


def _sigmoid(logit: Values) -> Values:
    return [(1 + math.tanh(logit[0] / 2)) / 2]


def _reads_the_query(limit: float, client: Client) -> Outcome:
    alone = Alone(client, SHORT, limit)
    other = ask(client, SHORT, query=_OTHER_QUERY)
    if alone.holds_for(other, SHORT, "").correct:
        return other.wrong("another query gives the same scores")
    return alone.holds_for(ask(client, SHORT), SHORT, "after another query")


def _takes_objects(limit: float, client: Client) -> Outcome:
    alone = Alone(client, SHORT, limit)
    reply = ask(client, SHORT, "documents as objects", documents=[{"text": one} for one in SHORT])
    return alone.holds_for(reply, SHORT, "as an object")


def _keeps_the_best(count: int, limit: float, client: Client) -> Outcome:
    alone, where = Alone(client, SHORT, limit), f"with `top_n: {count}`"
    reply = ask(client, SHORT, "`top_n`", top_n=count)
    results = reply.content.results
    if len(results) != min(count, len(SHORT)):
        return reply.wrong(f"{where}, {len(SHORT)} documents got {len(results)} results")
    kept = {
        SHORT[one.place]: one.values for one in results if one.place is not None and one.place < len(SHORT)
    }
    if len(kept) < len(results):
        return reply.wrong(f"{where}, the results do not each have the `index` of another document")
    if reply.flaws:
        return reply.wrong(*(f"{where}, {one}" for one in reply.flaws))
    lowest = min((alone.values[text] for text in kept), key=tuple)
    for text, score in alone.values.items():
        if text not in kept and score[0] > lowest[0] and not alone.is_near(score, lowest):
            return reply.wrong(
                f"{where}, {quoted(text)} is left out, and a document with a lower score is kept"
            )
    return alone.holds_in(reply, list(kept.items()), where)


def _returns_documents(client: Client) -> Outcome:
    reply = ask(client, SHORT, "`return_documents`", return_documents=True)
    in_order(reply, len(SHORT))
    if all(one.document is None for one in reply.content.results):
        return reply.unsupported("the server ignores `return_documents`")
    for one in reply.content.results:
        if one.document != (text := SHORT[one.place or 0]):
            return reply.wrong(f"the result of {quoted(text)} has the document {quoted(one.document or '')}")
    return RIGHT
