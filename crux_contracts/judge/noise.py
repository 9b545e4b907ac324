"""Whether two replies to one greedy request differ by more than rounding.

A prompt cache, another batch size or another build adds the same numbers in another order. Where two tokens
are nearly tied, that picks the other one, and all the text after it differs. Logprobs show whether it was
such a tie.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from crux_contracts.apis.content import Logprob
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.reply import quoted
from crux_contracts.judge.sequences import first_difference
from crux_contracts.outcome import RIGHT, Outcome

NEAR_TIE = 0.7
"""The largest gap in logprob that rounding may close. docs/check.md gives the basis of both limits."""
MOST_SHIFT = 0.2
"""How far rounding may move a token's probability."""
MOST_LOGPROB_SHIFT = 0.25
"""How far rounding may move a logprob of the random model. docs/state.md gives the basis."""
_GREEDY_SLACK = 0.1
"""At temperature 0.01, a token that is this much less likely comes once in 20,000 times."""


class Difference(NamedTuple):
    """`unknown` is a difference in text with no logprobs to weigh it by."""

    kind: Literal["none", "tie", "unknown", "real"]
    where: str = ""


def difference(one: Reply, other: Reply) -> Difference:
    return prompt_difference(one, other) or generated_difference(one, other)


def prompt_difference(one: Reply, other: Reply) -> Difference | None:
    if None not in (one.prompt_tokens, other.prompt_tokens) and one.prompt_tokens != other.prompt_tokens:
        return Difference("real", f"its prompt has {other.prompt_tokens} tokens and had {one.prompt_tokens}")
    return None


def generated_difference(one: Reply, other: Reply, tolerance: float = 0) -> Difference:
    """`tolerance` is how much further than rounding each logprob may move."""
    near_tie = NEAR_TIE + 2 * tolerance
    ours, theirs = one.first.logprobs or (), other.first.logprobs or ()
    for number, (left, right) in enumerate(zip(ours, theirs, strict=False), 1):
        if left.token != right.token:
            gaps = _gap(left, right), _gap(right, left)
            where = f"token {number} is {quoted(right.token)} and was {quoted(left.token)}"
            if _is_unlisted(left, right) or _is_unlisted(right, left):
                return Difference(
                    "tie" if abs(left.logprob - right.logprob) <= near_tie else "unknown", where
                )
            return Difference("tie" if all(abs(gap) <= near_tie for gap in gaps) else "real", where)
        was, now = left.probability, right.probability
        if abs(was - now) > MOST_SHIFT + max(was, now) * (1 - math.exp(-tolerance)):
            token = quoted(left.token)
            return Difference("real", f"token {number}, {token}, has probability {now:.2f} and had {was:.2f}")
    return _in_text(one, other)


def logprob_difference(one: Reply, other: Reply, tolerance: float = MOST_LOGPROB_SHIFT) -> Difference:
    """In what the random model generated, where every listed logprob counts.

    Two tokens are tied if each is the likelier in its own reply. If not, a penalty may yet have tied them.
    Only `top_logprobs` can show a tie.
    """
    pairs = zip(one.first.logprobs or (), other.first.logprobs or (), strict=False)
    for number, (left, right) in enumerate(pairs, 1):
        shift, token, was, now = max(_shifts(left, right), default=(0, "", 0, 0))
        if shift > tolerance:
            return Difference(
                "real", f"as token {number}, {quoted(token)} has the logprob {now:.2f} and had {was:.2f}"
            )
        if left.token != right.token:
            is_listed = left.alternatives and right.alternatives
            is_tied = is_listed and min(_gap(left, right), _gap(right, left)) >= -_GREEDY_SLACK
            where = f"token {number} is {quoted(right.token)} and was {quoted(left.token)}"
            return Difference("tie" if is_tied else "unknown", where)
    return _in_text(one, other)


def largest_shift(one: Reply, other: Reply) -> float:
    """Of any listed logprob, up to the token at which the replies part."""
    sizes = [0.0]
    for left, right in zip(one.first.logprobs or (), other.first.logprobs or (), strict=False):
        sizes += [shift for shift, *_ in _shifts(left, right)]
        if left.token != right.token:
            break
    return max(sizes)


def _shifts(left: Logprob, right: Logprob) -> Iterator[tuple[float, str, float, float]]:
    """A token that only one lists is, in the other, no likelier than the last that is listed."""
    was, now = ({one.token: one.logprob for one in (*entry.alternatives, entry)} for entry in (left, right))
    floors = [min((one.logprob for one in entry.alternatives), default=0) for entry in (left, right)]
    for token in was | now:
        before = was[token] if token in was else min(floors[0], now[token])
        after = now[token] if token in now else min(floors[1], was[token])
        yield 0 if before == after else abs(before - after), token, before, after


def _in_text(one: Reply, other: Reply) -> Difference:
    ours, theirs = one.first.logprobs or (), other.first.logprobs or ()
    # A limit may fall inside a character, which a server may drop or replace.
    texts = (it.generated.removesuffix("\ufffd" * it.was_cut) for it in (one, other))
    at = first_difference(*(tuple(map(ord, text)) for text in texts))
    if at is None:
        return Difference("none")
    start = max(0, at - 12)
    where = f"it has {quoted(other.generated[start:], 48)} and had {quoted(one.generated[start:], 48)}"
    return Difference("real" if ours and len(ours) == len(theirs) else "unknown", where)


def could_have_said(weighed: Reply, text: str) -> bool:
    """Whether the reply is `text`, or parts from it where its logprobs show a near tie."""
    rest = text.encode(errors="replace")
    for entry in weighed.first.logprobs or ():
        if not _goes_on(rest, entry):
            rivals = (one for one in entry.alternatives if entry.logprob - one.logprob <= NEAR_TIE)
            return any(_goes_on(rest, one) for one in rivals)
        rest = rest.removeprefix(entry.utf8)
    return weighed.generated == text


def has_near_tie(weighed: Reply) -> bool:
    """Whether rounding could have picked another token anywhere in it."""
    return any(
        one.token != entry.token and entry.logprob - one.logprob <= NEAR_TIE
        for entry in weighed.first.logprobs or ()
        for one in entry.alternatives
    )


def agree(pairs: Iterable[tuple[Reply, Reply]], what: str) -> Outcome:
    """Right as soon as one pair agrees. `pairs` should ask for the next only when it is needed.

    A difference that logprobs show to be real is wrong at once. One that they cannot weigh is wrong if every
    pair has one.
    """
    doubts: list[Outcome] = []
    for one, other in pairs:
        found = difference(one, other)
        if found.kind == "none":
            return RIGHT
        if found.kind == "real":
            return other.wrong(f"{what}: {found.where}")
        doubts.append(
            other.wrong(f"{what}, in each of {len(doubts) + 1} tries: {found.where}")
            if found.kind == "unknown"
            else RIGHT
        )
    return RIGHT if RIGHT in doubts else doubts[-1]


def _goes_on(text: bytes, entry: Logprob) -> bool:
    """The token that ends a reply has no text."""
    return text.startswith(entry.utf8) if entry.utf8 else not text


def _is_unlisted(entry: Logprob, rival: Logprob) -> bool:
    """A grammar can rule out all the likeliest tokens. Only the two tokens' own logprobs are then known."""
    listed = {one.token for one in entry.alternatives}
    return bool(listed) and not listed & {entry.token, rival.token}


def _gap(entry: Logprob, rival: Logprob) -> float:
    """How much likelier the chosen token was than its rival, or at least than the last one that is listed."""
    same = [one.logprob for one in entry.alternatives if one.token == rival.token]
    least = min((one.logprob for one in entry.alternatives), default=entry.logprob)
    return entry.logprob - (same[0] if same else least)
