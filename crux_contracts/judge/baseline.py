"""A check's replies beside those of a baseline, such as the previous release, to the very same requests."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import CHAT, api_at
from crux_contracts.digest import digest_data
from crux_contracts.judge.client import Client
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.noise import could_have_said, difference
from crux_contracts.judge.reply import quoted
from crux_contracts.outcome import RIGHT, BaselineChange, Outcome, Settled, changed, unmeasured, wrong

_FEWEST_UNWEIGHED = 3
_NOISE_IN_A_SHIFT = 0.1


def weigh_misses(client: Client) -> None:
    """Asks again with logprobs where a check forgave a wrong answer, which a baseline may have right."""
    weigher = client if "logprobs" in client.api.features else client.through(CHAT)
    for request in _weighings(client.replies):
        with suppress(Settled):
            weigher.ask(request, may_be_slow=True)


def against_baseline(
    name: str, ours: Outcome, replies: Sequence[Reply], theirs: Outcome, their_replies: Sequence[Reply]
) -> Outcome:
    """A failure of the subject stands by itself, and one of the baseline is a bug that has been fixed.

    Every difference is listed, so that one which is intended hides no other.
    """
    if ours.measured and not ours.correct:
        return ours
    unsupported = _lost_support(name, ours, theirs)
    lost = [*unsupported, *_lost_answers(name, replies, their_replies)]
    if not (lost or ours.correct):
        return ours
    if not lost and _generated(replies) and not _generated(their_replies):
        return unmeasured(f"{name} answered none of the requests: {theirs.why}")
    for was, now in _pairs(their_replies, replies):
        if api_at(now.exchange.path) and (was.status or 500) < 500 <= (now.status or 0):
            return changed(
                lost, now.wrong(f"a request gets status {now.status}, and got {was.status} from {name}")
            )
    weighings = _weighings(their_replies)
    their_replies = [one for one in their_replies if one.sought or one.asked not in weighings]
    pairs = _pairs(_generated(their_replies), _generated(replies))
    # What a failing baseline wrote is no yardstick.
    others = _other_replies(name, pairs, compares_text=theirs.correct)
    rest = ours if theirs.correct or not ours.correct else RIGHT._replace(notes=_noted(name, ours, theirs))
    return changed([*lost, *others], RIGHT if unsupported else rest)


def against_an_exact_baseline(
    name: str, ours: Outcome, replies: Sequence[Reply], theirs: Outcome, their_replies: Sequence[Reply]
) -> Outcome:
    """An echo case knows its right answer, so a baseline can only show what was lost, or another prompt."""
    unsupported = _lost_support(name, ours, theirs)
    if not (unsupported or ours.correct):
        return ours
    pairs = _pairs(_generated(their_replies), _generated(replies))
    rest = ours if theirs.correct else ours._replace(notes=_noted(name, ours, theirs))
    return changed(
        [*unsupported, *_other_replies(name, pairs, compares_text=False)], RIGHT if unsupported else rest
    )


def _noted(name: str, ours: Outcome, theirs: Outcome) -> tuple[str, ...]:
    return (*ours.notes, f"{name}: {theirs.why}")


def _lost_support(name: str, ours: Outcome, theirs: Outcome) -> list[BaselineChange]:
    if ours.obstacle in ("refused", "not-applicable", "cannot-tell") and not ours.measured and theirs.correct:
        failure = wrong(f"lost support: {name} passes this check, and now {ours.why}")
        what = "no longer shows that it works" if ours.obstacle == "cannot-tell" else "lost support"
        return [BaselineChange(what, failure._replace(exchange=ours.exchange))]
    return []


def _other_replies(
    name: str, pairs: Iterable[tuple[Reply, Reply]], *, compares_text: bool
) -> list[BaselineChange]:
    """Another prompt explains another reply to it, and to no other request."""
    changes = []
    unweighed: dict[str, BaselineChange] = {}
    greedy = set()
    for was, now in pairs:
        before, after = was.prompt_tokens, now.prompt_tokens
        if before is not None and after is not None and before != after:
            failure = now.wrong(f"the same prompt has {after} tokens, and had {before} in {name}")
            changes.append(BaselineChange(f"prompt tokens {after - before:+}", failure, had=str(before)))
        elif compares_text and _is_greedy(now) and not now.exchange.broke:
            greedy.add(now.exchange.call)
            found = difference(was, now)
            failure = now.wrong(f"the reply differs from {name}'s: {found.where}")
            if found.kind == "real":
                changes.append(_other_reply(was, now, failure))
            elif found.kind == "unknown":
                unweighed[now.exchange.call] = _other_reply(was, now, failure)
    is_widespread = len(unweighed) >= _FEWEST_UNWEIGHED and len(unweighed) > 0.75 * len(greedy)
    return [*changes, *(unweighed.values() if is_widespread else ())]


def _other_reply(was: Reply, now: Reply, failure: Outcome) -> BaselineChange:
    """Its size is the most that a probability moved, in the tokens with which both replies start."""
    both = zip(was.first.logprobs or (), now.first.logprobs or (), strict=False)
    shared = takewhile(lambda pair: pair[0].token == pair[1].token, both)
    shift = max((abs(left.probability - right.probability) for left, right in shared), default=None)
    kind = "logprobs of" if was.generated == now.generated else "reply"
    return BaselineChange(f"{kind} {_told(was, now)}", failure, shift, _NOISE_IN_A_SHIFT)


def _told(was: Reply, now: Reply) -> str:
    """The digest is of all that both wrote."""
    written = [
        [one.generated, *([it.name, it.arguments] for it in one.first.tool_calls)] for one in (was, now)
    ]
    return f"{quoted(now.generated, 32)} ({digest_data(written)[:8]})"


def _lost_answers(
    name: str, replies: Sequence[Reply], their_replies: Sequence[Reply]
) -> Iterator[BaselineChange]:
    for was, now in _pairs(_generated(their_replies), _generated(replies)):
        for answers in dict.fromkeys([*was.sought, *now.sought]):
            if was.says(*answers) and not now.says(*answers) and not _is_a_near_tie(was, now, replies):
                failure = now.wrong(f"it answered {quoted(now.text)}, and {name} says `{answers[0]}`")
                yield BaselineChange(f"wrong answer {_told(was, now)}", failure)


def _is_a_near_tie(was: Reply, now: Reply, replies: Sequence[Reply]) -> bool:
    """A small model is right or wrong by rounding on a hard question, even in two runs of one build."""
    asked = _with_logprobs(now)
    weighed = next((one for one in replies if one.choices and one.asked == asked), None)
    return (
        weighed is not None
        and was.generated != now.generated
        and all(could_have_said(weighed, one.generated) for one in (was, now))
    )


def _weighings(replies: Sequence[Reply]) -> list[Json]:
    greedy = (one for one in _generated(replies) if _is_greedy(one) and "messages" in one.asked)
    return [_with_logprobs(one) for one in greedy if not all(one.says(*right) for right in set(one.sought))]


def _with_logprobs(reply: Reply) -> Json:
    whole = {name: value for name, value in reply.asked.items() if name not in ("stream", "stream_options")}
    return whole | {"logprobs": True, "top_logprobs": 5}


def _is_greedy(reply: Reply) -> bool:
    return (reply.asked or reply.sent).get("temperature") == 0


def _generated(replies: Sequence[Reply]) -> list[Reply]:
    return [reply for reply in replies if reply.choices]


def _pairs(theirs: Sequence[Reply], ours: Sequence[Reply]) -> Iterator[tuple[Reply, Reply]]:
    waiting: dict[str, list[Reply]] = {}
    for reply in theirs:
        waiting.setdefault(reply.exchange.call, []).append(reply)
    for reply in ours:
        if same := waiting.get(reply.exchange.call):
            yield same.pop(0), reply
