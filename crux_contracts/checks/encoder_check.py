"""The cases that `embeddings` and `rerank` share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Annotated, ClassVar, Self

from pydantic import Field, PrivateAttr

from crux_contracts.checks.encoding import (
    CROSSED,
    OTHER_VALUES,
    Alone,
    Values,
    accepted,
    ask,
    distance,
    how_far,
    in_order,
    request_for,
    scale_of,
    spoilt,
)
from crux_contracts.plugin import (
    CHAT,
    COMPARED,
    ENCODER_CONTEXT,
    QUERY,
    RIGHT,
    SHORT,
    Api,
    ApiCase,
    ApiCheck,
    BaselineChange,
    Case,
    Client,
    EncoderReference,
    EncoderTask,
    Expected,
    Filled,
    Finding,
    Location,
    Observation,
    Outcome,
    Reply,
    Request,
    Settled,
    TinyEncoder,
    api_named,
    changed,
    digest_data,
    edited,
    is_on_encoder,
    parse_content,
    quoted,
    unmeasured,
    with_results,
    words,
)

TINY_ERROR = 0.02
"""docs/embeddings.md has the basis of this, and of `max_error`."""
TOO_LONG = ENCODER_CONTEXT + 88
PLAIN_TEXTS = [one for one in COMPARED if one.isascii()]
"""The last is long. A tokenizer's trouble with other scripts fails `unicode` alone, and hides no fault."""

_NOT_PLAIN = [*SHORT, *(one for one in COMPARED if not one.isascii())]
_LENGTHS = (33, 65, 129, 257, 500)
"""Just past each size at which a server might cut an input."""
_LONG = words(90, "long")
_BATCHES = {
    "batch": ("in a batch", SHORT),
    "reversed": ("in a batch", SHORT[::-1]),
    "duplicates": ("beside duplicates", [SHORT[at] for at in (1, 0, 1, 1, 2, 0)]),
    "mixed-lengths": ("beside longer and shorter texts", [SHORT[2], _LONG, SHORT[0], _LONG, SHORT[2]]),
    # More than a server has slots, with more tokens than it takes at once, and in no regular order.
    "many": ("among 40 texts", [(*SHORT, _LONG)[at * at // 3 % 6] for at in range(40)]),
}
_NOISE_IN_A_CHANGE = 0.02
_LEAST_WORDS, _LEAST_INPUTS = 100, 8
"""Every server must take that many. Past those, it may have a limit of its own."""
_TIMES_THE_NOISE = 4


def _got_longer(reply: Reply) -> dict[str, int]:
    return {"tokens": (reply.prompt_tokens or 0) + 1}


def _answered(good: Observation) -> dict[str, Observation]:
    first = Reply(0, (good.exchanges or [])[0])
    return {"cut-silently": edited(good, lambda one: one.status != 200, status=200, **with_results(first))}


def _one_result(good: Observation) -> dict[str, Observation]:
    return {"one-result-for-all": edited(good, **with_results(Reply(0, (good.exchanges or [])[0])))}


class EncoderCheck(ApiCheck):
    """A case gets its `limit` from the model that it runs on."""

    cost = 15
    needs = "API that embeds or reranks among the profile's `apis`, with a model for it,"
    task: ClassVar[EncoderTask]

    max_error: Annotated[float, Field(gt=0, lt=1)] = 0.05
    reference: Filled | None = None

    _stored: EncoderReference | None = PrivateAttr(None)

    @abstractmethod
    def own_cases(self, limit: float) -> Iterable[ApiCase]:
        """Those of this task, for any model."""

    @abstractmethod
    def knows_the_answer(self, client: Client) -> Outcome:
        """Whether a real model puts `ANSWER` nearest to `QUERY`."""

    @abstractmethod
    def readings(self, expected: Sequence[Expected]) -> Iterator[tuple[list[Values], list[Values]]]:
        """Each way in which a server may rightly give these results, with the control's in that way."""

    def comparable(self, got: Values) -> Values:
        return got

    def of_the_tiny_model(self, text: str) -> Expected:
        return TinyEncoder(self.task).expected(text)

    def stored(self) -> Sequence[Expected]:
        """None of them where the requests are only being sent, since no file is read there."""
        return self._stored.results if self._stored else ()

    def tiny(self) -> Sequence[Expected]:
        return list(map(self.of_the_tiny_model, COMPARED))

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield from self.on_any_model(self.max_error)
        yield ApiCase("meaning", self._is_meaningful, _one_result, basis="convention")
        yield ApiCase("long-input", _reads_to_the_end, _one_result, basis="convention")
        if self.reference:
            yield from self.reference_cases(self.stored, self.max_error)

    def encoder_cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield from self.on_any_model(TINY_ERROR)
        yield from self.reference_cases(self.tiny, TINY_ERROR)
        yield ApiCase("token-count", self._counts_exactly, spoilt(miscounted=_got_longer))
        for length in _LENGTHS:
            yield ApiCase(f"length/{length}", partial(self._is_right_at, length), OTHER_VALUES)
        if self.task == "embed":  # Cohere's reference lets a server cut a document.
            yield ApiCase("too-long", self._refuses_too_much, _answered)

    def reference_cases(self, expected: Callable[[], Sequence[Expected]], limit: float) -> Iterable[ApiCase]:
        """The cases that hold the server against transformers."""
        for name, texts in (("reference", PLAIN_TEXTS), ("unicode", _NOT_PLAIN)):
            yield ApiCase(
                name, partial(self._agrees, texts, expected, limit), OTHER_VALUES, basis="convention"
            )

    def on_any_model(self, limit: float) -> Iterator[ApiCase]:
        yield ApiCase("alone", partial(_tells_texts_apart, limit), _one_result)
        for name, (where, texts) in _BATCHES.items():
            yield ApiCase(name, partial(_is_as_alone, texts, where, limit), CROSSED)
        yield ApiCase("after-others", partial(_forgets, limit), OTHER_VALUES, basis="convention")
        yield ApiCase("concurrent", partial(_serves_each, limit), OTHER_VALUES, basis="convention")
        yield ApiCase("usage", _adds_up, spoilt(miscounted=_got_longer))
        yield from self.own_cases(limit)

    def text_of(self, tokens: int) -> str:
        """One that takes as many of the tiny model's, with the special ones and any query."""
        return words(tokens - len(TinyEncoder(self.task).ids("")), str(tokens))

    def each_alone(self, client: Client, texts: Sequence[str]) -> tuple[list[Reply], list[Values]]:
        replies = [ask(client, [one], _if_long(one)) for one in texts]
        return replies, [self.comparable(in_order(one, 1)[0]) for one in replies]

    def compared(
        self, replies: Sequence[Reply], got: Sequence[Values], expected: Sequence[Expected], limit: float
    ) -> Outcome:
        """By the reading that fits best."""
        if not expected:
            return unmeasured("its reference was not read")
        right, control = min(self.readings(expected), key=lambda one: max(errors_of(got, one[0])))
        errors = errors_of(got, right)
        if (worst := max(errors)) > limit:
            at = errors.index(worst)
            far = how_far(got[at], right[at], scale_of(right))
            return replies[at].wrong(f"against transformers, the result of {quoted(expected[at].text)} {far}")
        if max(errors_of(got, control)) <= limit:
            return replies[-1].cannot_tell("a model without its last layer passes too; lower `max_error`")
        return RIGHT

    def _is_meaningful(self, client: Client) -> Outcome:
        """ollama embeds with a model for chat too, which was never trained for that."""
        outcome, last = self.knows_the_answer(client), client.replies[-1]
        greeting = {"messages": [{"role": "user", "content": "Hello."}], "max_tokens": 1}
        with suppress(Settled):
            if outcome.obstacle == "cannot-tell" and client.peek(api_named(CHAT).path, greeting):
                return last.not_applicable(f"{outcome.why}, but it is a model that chats")
        return outcome

    def _agrees(
        self, texts: Sequence[str], expected: Callable[[], Sequence[Expected]], limit: float, client: Client
    ) -> Outcome:
        return self.compared(*self.each_alone(client, texts), among(texts, expected()), limit)

    def _is_right_at(self, length: int, client: Client) -> Outcome:
        texts = [*SHORT, self.text_of(length)]  # The short ones show the range of the scores.
        expected = list(map(self.of_the_tiny_model, texts))
        return self.compared(*self.each_alone(client, texts), expected, TINY_ERROR)

    def _counts_exactly(self, client: Client) -> Outcome:
        for text in PLAIN_TEXTS[:-1]:
            reply, count = ask(client, [text]), len(TinyEncoder(self.task).ids(text))
            if (counted := _tokens_of(reply)) is None:
                return _uncounted(client, reply)
            if counted != count:
                return reply.wrong(f"{quoted(text)} makes {count} tokens, and its usage says {counted}")
        return RIGHT

    def _refuses_too_much(self, client: Client) -> Outcome:
        ask(client, [SHORT[0]])
        switch = {"truncate": False} if "truncate" in client.api.features else {}
        reply = client.ask(request_for(client, [self.text_of(TOO_LONG)], **switch))
        what = f"an input of {TOO_LONG} tokens, for a model that takes {ENCODER_CONTEXT},"
        if reply.status == 200:
            return reply.wrong(f"{what} was not refused, so its end is lost without a word")
        ask(client, [SHORT[0]])
        why = f"{what} got status {reply.status}, and not a 4xx: {reply.error}"
        return RIGHT._replace(notes=(why,) * ((reply.status or 0) >= 500))

    def against(
        self,
        request: Request,
        name: str,
        ours: tuple[Outcome, Sequence[Reply]],
        theirs: tuple[Outcome, Sequence[Reply]],
    ) -> Outcome:
        """The vectors that users have stored were made by the last release, so each must stay as it was."""
        outcome, (old, old_replies) = super().against(request, name, ours, theirs), theirs
        if (
            outcome.correct
            and old.obstacle != "refused"
            and not any(one.status == 200 for one in old_replies)
        ):
            return unmeasured(f"{name} answered none of the requests: {old.why}")
        if not (outcome.correct and old.correct):  # What a failing baseline gave is no yardstick.
            return outcome
        limit = TINY_ERROR if is_on_encoder(request) else self.max_error
        return changed(list(_changes(name, old_replies, ours[1], limit)), outcome)

    def with_files(self, read: Callable[[str], bytes]) -> tuple[Self, list[Finding]]:
        if self.reference is None:
            return self, []
        loaded, findings = parse_content(self.reference, read(self.reference), EncoderReference)
        if loaded and (why := self._misfit(loaded.value)):
            hint = "Write it again with `crux-contracts models reference`."
            findings = [Finding("value-invalid", why, Location(self.reference), hint=hint)]
        with_it = self.but()
        with_it._stored = loaded.value if loaded else None
        return with_it, findings

    def _misfit(self, stored: EncoderReference) -> str | None:
        if stored.task != self.task:
            return f"its `task` is {stored.task}, and this check's is {self.task}"
        query = QUERY if self.task == "rerank" else None
        if (stored.query, *(one.text for one in stored.results)) != (query, *COMPARED):
            return "it is for other texts than this release sends"
        sizes = {
            len(its) for one in stored.results for its in (one.values, one.control, one.one_segment) if its
        }
        is_even = len(sizes) == 1 and (sizes == {1}) == (self.task == "rerank")
        return None if is_even else "its results are not all of one size that fits the task"

    @property
    def files_digest(self) -> str | None:
        return digest_data([one.model_dump() for one in self.stored()]) if self._stored else None

    def idle_options(self, cases: Sequence[Case]) -> list[str]:
        return ["reference"] if self.reference and all(is_on_encoder(one.request) for one in cases) else []

    def weaker_than(self, old: Self) -> bool:
        has_lost_it = old.reference is not None and self.files_digest != old.files_digest
        return self.max_error > old.max_error or has_lost_it


def among(texts: Sequence[str], expected: Sequence[Expected]) -> list[Expected]:
    return [one for one in expected if one.text in texts]


def errors_of(got: Sequence[Values], expected: Sequence[Values]) -> list[float]:
    scale = scale_of(expected)
    return [distance(*pair, scale) for pair in zip(got, expected, strict=True)]


def _if_long(text: str) -> str | None:
    count = len(text.split())
    return f"an input of {count} words" if count > _LEAST_WORDS else None


def _tells_texts_apart(limit: float, client: Client) -> Outcome:
    """Else no other case could see a result go astray. A reranker may well find two texts equally useless."""
    alone = Alone(client, SHORT, limit)
    if len(sizes := {len(one) for one in alone.values.values()}) > 1:
        return alone.replies[-1].wrong(f"its vectors differ in size, from {min(sizes)} to {max(sizes)}")
    for (first, ours), (second, theirs) in combinations(alone.values.items(), 2):
        if client.api.task == "embed" and alone.is_near(ours, theirs):
            judged = alone.replies[SHORT.index(second)]
            why = f"{quoted(first)} and {quoted(second)} get the same result"
            return judged.wrong(why) if ours == theirs else judged.cannot_tell(f"{why}, within `max_error`")
    return RIGHT


def _is_as_alone(texts: Sequence[str], where: str, limit: float, client: Client) -> Outcome:
    alone = Alone(client, list(dict.fromkeys([*SHORT, *texts])), limit)
    optional = f"{len(texts)} inputs at once" if len(texts) > _LEAST_INPUTS else None
    return alone.holds_for(ask(client, texts, optional), texts, where)


def _forgets(limit: float, client: Client) -> Outcome:
    """A server that keeps the start of an input must not use it: in an encoder, each token sees the end."""
    start = words(24, "start")
    texts = [start, f"{start} {SHORT[0]}", f"{start} {SHORT[1]}"]
    alone = Alone(client, [one for pair in zip(SHORT, texts, strict=False) for one in pair], limit)
    for text in (*texts[::-1], texts[0], *texts[1:]):
        if not (
            outcome := alone.holds_for(ask(client, [text]), [text], "after a text with its start")
        ).correct:
            return outcome
    return RIGHT


def _serves_each(limit: float, client: Client) -> Outcome:
    alone = Alone(client, SHORT, limit)
    groups = [(SHORT * 2)[at % 5 : at % 5 + 1 + at % 3] for at in range(8)]
    replies = client.at_once([request_for(client, one) for one in groups])
    where = f"with {len(groups)} requests at once"
    judged = (
        alone.holds_for(accepted(client, one), its, where) for one, its in zip(replies, groups, strict=True)
    )
    return next((one for one in judged if not one.correct), RIGHT)


def _tokens_of(reply: Reply) -> int | None:
    """Some rerankers give only the total."""
    usage = reply.usage
    return usage and (usage.total_tokens if usage.prompt_tokens is None else usage.prompt_tokens)


def _uncounted(client: Client, reply: Reply) -> Outcome:
    judged = reply.unsupported if client.api.task == "rerank" else reply.wrong
    return judged("the reply has no count of its tokens")


def _adds_up(client: Client) -> Outcome:
    replies = [*(ask(client, [one]) for one in SHORT), ask(client, SHORT)]
    counts = []
    for reply in replies:
        if (count := _tokens_of(reply)) is None:
            return _uncounted(client, reply)
        if (total := reply.usage and reply.usage.total_tokens) != count:
            return reply.wrong(f"its usage has {count} prompt tokens, and a total of {total}")
        counts.append(count)
    for text, reply, count in zip(SHORT, replies, counts, strict=False):
        if count < len(text.split()):
            return reply.wrong(f"its usage has {count} tokens for {len(text.split())} words")
    if sum(counts[:-1]) != counts[-1]:
        return replies[-1].wrong(f"texts of {sum(counts[:-1])} tokens in all have {counts[-1]} in a batch")
    return RIGHT


def _reads_to_the_end(client: Client) -> Outcome:
    """It fits the 256 tokens at which all-MiniLM-L6-v2 is meant to be cut."""
    texts = [f"{words(200)} {SHORT[at]}" for at in (0, 1, 0)]
    replies = [ask(client, [one], "an input of 200 words") for one in texts]
    first, other, again = (in_order(one, 1)[0] for one in replies)
    if other in (first, again):
        why = "two inputs that differ after 200 words get the same result, so their ends are lost"
        return replies[1].wrong(why)
    if distance(first, other, 1) <= _TIMES_THE_NOISE * distance(first, again, 1):
        return replies[1].cannot_tell(
            "another end after 200 words moves the result little more than a repeat does"
        )
    return RIGHT


def _changes(
    name: str, theirs: Sequence[Reply], ours: Sequence[Reply], limit: float
) -> Iterator[BaselineChange]:
    both = zip(theirs, ours, strict=False)
    pairs = [(was, now) for was, now in both if was.exchange.call == now.exchange.call]
    found = [
        (now, one.values, other.values)
        for was, now in pairs
        for one in was.content.results
        for other in now.content.results
        if one.place == other.place
    ]
    scale = scale_of([before for _, before, _ in found]) if found else 0
    # One score, or those of two texts that are nearly the same, show no range to measure by.
    if found and (len(found[0][1]) > 1 or len(found) >= len(SHORT)):
        reply, before, after = max(found, key=lambda one: distance(one[1], one[2], scale))
        if (error := distance(before, after, scale)) > limit:
            failure = reply.wrong(f"beside {name}'s, a result {how_far(after, before, scale)}")
            yield BaselineChange("other results", failure, min(error, 1e6), _NOISE_IN_A_CHANGE)
    for was, now in pairs:
        old, new = _tokens_of(was), _tokens_of(now)
        if old is not None and new is not None and old != new:
            failure = now.wrong(f"the same input has {new} tokens, and had {old} in {name}")
            yield BaselineChange(f"prompt tokens {new - old:+}", failure, had=str(old))
