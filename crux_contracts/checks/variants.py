from collections.abc import Iterable, Sequence
from typing import Annotated, Self

from pydantic import Field

from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.round_trip import CHANGED, wrong_after
from crux_contracts.checks.shared import FILLER, TOPICS, faults
from crux_contracts.plugin import (
    DRAFT,
    MOST_LOGPROB_SHIFT,
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Attempt,
    Client,
    EchoClient,
    Json,
    Outcome,
    Reply,
    as_count,
    dig,
    generated_difference,
    in_bytes,
    is_on_random,
    largest_shift,
    logprob_difference,
    prompt_difference,
)

_PHRASE = "The quick brown fox jumps over "
_REPEATS = "".join(f"{_PHRASE}{end}. " for end in ("a dog", "a hen", "two logs", "a dog", "us")).strip()
_PROMPTS = (
    *(f"Write a paragraph about {topic}." for topic in TOPICS),
    f"{FILLER * 2}Now tell the same story again.",
    f"{FILLER * 8}What do we do at the end?",
    f"{FILLER * 8}How is the water?",
)
"""The last two are longer than a small batch, and share a start that a cache may keep."""
_TOKENS = 16
_LEAST_ALIKE = 2
"""Where no logprobs weigh a difference. Rounding may change a few texts, and a fault changes nearly all."""


class Variants(ApiCheck):
    """With a variant's flags, the server gives the same results as without them.

    A profile's [`variants`](variants.md) owe its cells, most of which are cases of other checks. It has two
    of its own. In `repeats`, the echo model writes a phrase again and again with other endings, so that any
    kind of draft is right for a while and then wrong. In `numbers`, the random model and real weights must
    give the same logprobs, to within rounding and the variant's `tolerance`.
    """

    needs = "variant, which the key `variants` of a profile gives,"
    cost = 5000

    tolerance: Annotated[float, Field(ge=0)] = 0

    def tolerating(self, tolerance: float) -> Self:
        return self.but(tolerance=tolerance)

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield ApiCase("repeats", _repeats, CHANGED, ["stop"], "convention", False, builds_on=["parse/text"])

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        broken = faults(server_fails={"status": 500})
        yield ApiCase("numbers", _answers, broken, basis="convention", every_api=False)

    def random_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return self.cases_on(api)

    def judge(self, attempt: Attempt) -> Outcome:
        request = attempt.request
        outcome, replies = self.replayed(request, attempt.seen)
        if not (outcome.correct and request.variant):
            return outcome
        if self.case_of(request).name == "repeats":
            return _has_drafted(replies) if any(DRAFT in word for word in request.variant) else outcome
        if attempt.without is None or not (usual := self.replayed(request, attempt.without))[0].correct:
            return replies[0].cannot_tell("there are no replies without the flags")
        pairs = list(zip(_last_answers(usual[1]), _last_answers(replies), strict=True))
        return self._compared(pairs, is_random=is_on_random(request))

    def _compared(self, pairs: Sequence[tuple[Reply, Reply]], *, is_random: bool) -> Outcome:
        for was, now in pairs:
            if fault := _lost(was, now):
                return now.wrong(fault)
        moved = f"logprobs move by up to {max(largest_shift(*pair) for pair in pairs):.2g}"
        unweighed = []
        for was, now in pairs:
            if is_random:
                kind, where = logprob_difference(was, now, MOST_LOGPROB_SHIFT + self.tolerance)
            else:
                kind, where = generated_difference(was, now, self.tolerance)
            shows_ties = any(one.alternatives for one in was.first.logprobs or ())
            # These requests have no penalty that could pick another token from the same logprobs.
            if kind == "real" or (kind == "unknown" and is_random and shows_ties):
                return now.wrong(f"the reply is not the same: {where}")._replace(notes=(moved,))
            if kind == "unknown" or (kind == "tie" and not shows_ties):
                unweighed.append((now, where))
        if len(pairs) - len(unweighed) < _LEAST_ALIKE:
            now, where = unweighed[0]
            why = f"{len(unweighed)} of {len(pairs)} replies differ: {where}"
            return now.cannot_tell(f"no logprobs show how far; {why}") if self.tolerance else now.wrong(why)
        if not any(was.first.logprobs for was, _ in pairs):
            return RIGHT._replace(notes=("the server gives no logprobs, so only texts were compared",))
        return RIGHT._replace(notes=(f"on {'the random model' if is_random else 'real weights'}, {moved}",))


def _answers(client: Client) -> Outcome:
    for prompt in _PROMPTS:
        if not (reply := client.chat_with_logprobs(prompt, max_tokens=_TOKENS)).generated:
            return reply.wrong("the reply is empty")
    return RIGHT


def _last_answers(replies: Sequence[Reply]) -> list[Reply]:
    """One for each prompt, though the client may have had to ask twice."""
    return [
        next(one for one in reversed(replies) if one.choices and prompt in str(one.asked))
        for prompt in _PROMPTS
    ]


def _lost(was: Reply, now: Reply) -> str | None:
    """What no tolerance excuses."""
    if found := prompt_difference(was, now):
        return found.where
    ours, theirs = now.first.logprobs or (), was.first.logprobs or ()
    if theirs and (not ours or (len(ours) != len(theirs) and now.generated == was.generated)):
        return f"the reply has logprobs for {len(ours)} tokens, and had them for {len(theirs)}"
    for number, (left, right) in enumerate(zip(theirs, ours, strict=False), 1):
        if left.alternatives and not right.alternatives:
            return f"token {number} has the logprob {right.logprob:.3g} and no `top_logprobs`"
    return None


def _repeats(echo: EchoClient) -> Outcome:
    """A limit and a stop string each fall inside a run of drafted tokens."""
    line = echo.opening()
    opening = echo.script(line.text)
    line = line._replace(text=line.text + _REPEATS)
    late = _REPEATS.rindex(_PHRASE) + _PHRASE.index("jumps")
    ways: list[tuple[str, str, Json]] = [
        (_REPEATS, "stop", {}),
        (_REPEATS, "stop", {"stream": True}),
        *((_REPEATS[:at], "length", {"max_tokens": len(opening) + at}) for at in (late + 2, late + 3)),
        (_REPEATS[: _REPEATS.index("over two")], "stop", {"stop": ["over two"]}),
    ]
    for text, finish, parameters in ways:
        reply = echo.say(line, opening + in_bytes(_REPEATS), **parameters)
        said = line.said.but(content=text)
        if found := difference_from(said, reply, [finish]):
            return wrong_after(line, reply, f"where the text repeats itself, {found}", expects=said)
    return RIGHT


def _has_drafted(replies: Sequence[Reply]) -> Outcome:
    """Only llama-server's `timings` say so."""
    timings = [found for one in replies for event in one.events if (found := dig(event, "timings"))]
    drafted, accepted = (
        sum(as_count(dig(one, key)) or 0 for one in timings) for key in ("draft_n", "draft_n_accepted")
    )
    if not timings:
        return RIGHT._replace(notes=("the server does not say whether it used the draft model",))
    if not drafted:
        return replies[-1].cannot_tell("the server drafts no token, so it may need a further flag")
    if not accepted:
        return replies[-1].wrong(f"none of {drafted} drafted tokens is accepted, though most are right")
    return RIGHT._replace(notes=(f"{accepted} of {drafted} drafted tokens were accepted",))
