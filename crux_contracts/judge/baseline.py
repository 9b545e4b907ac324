"""A check's replies beside those of a baseline, such as the previous release, to the very same requests."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import CHAT, api_at
from crux_contracts.judge.client import Client
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.noise import could_have_said, difference
from crux_contracts.judge.reply import quoted
from crux_contracts.outcome import RIGHT, Outcome, Settled, unmeasured, wrong

_FEWEST_UNWEIGHED = 3


def weigh_misses(client: Client) -> None:
    """Asks again with logprobs where a check forgave a wrong answer, which a baseline may have right."""
    weigher = client if "logprobs" in client.api.features else client.through(CHAT)
    for request in _weighings(client.replies):
        with suppress(Settled):
            weigher.ask(request, may_be_slow=True)


def against_baseline(
    name: str, ours: Outcome, replies: Sequence[Reply], theirs: Outcome, their_replies: Sequence[Reply]
) -> Outcome:
    """A failure of the subject stands by itself, and one of the baseline is a bug that has been fixed."""
    if unsupported := _lost_support(name, ours, theirs):
        return unsupported
    lost = None if ours.measured and not ours.correct else _lost_answer(name, replies, their_replies)
    if lost or not ours.correct:
        return lost or ours
    if _generated(replies) and not _generated(their_replies):
        return unmeasured(f"{name} answered none of the requests: {theirs.why}")
    for was, now in _pairs(their_replies, replies):
        if api_at(now.exchange.path) and (was.status or 500) < 500 <= (now.status or 0):
            return now.wrong(f"a request gets status {now.status}, and got {was.status} from {name}")
    weighings = _weighings(their_replies)
    their_replies = [one for one in their_replies if one.sought or one.asked not in weighings]
    unweighed: dict[str, Outcome] = {}
    greedy = set()
    for was, now in _pairs(_generated(their_replies), _generated(replies)):
        if recounted := _other_prompt(name, was, now):
            return recounted
        # What a failing baseline wrote is no yardstick.
        if _is_greedy(now) and theirs.correct and not now.exchange.broke:
            greedy.add(now.exchange.call)
            found = difference(was, now)
            failure = now.wrong(f"the reply differs from {name}'s: {found.where}")
            if found.kind == "real":
                return failure
            unweighed |= {now.exchange.call: failure} if found.kind == "unknown" else {}
    if len(unweighed) >= _FEWEST_UNWEIGHED and len(unweighed) > 0.75 * len(greedy):
        return next(iter(unweighed.values()))
    return ours if theirs.correct else RIGHT._replace(notes=(*ours.notes, f"{name}: {theirs.why}"))


def against_an_exact_baseline(
    name: str, ours: Outcome, replies: Sequence[Reply], theirs: Outcome, their_replies: Sequence[Reply]
) -> Outcome:
    """An echo case knows its right answer, so a baseline can only show what was lost, or another prompt."""
    if (unsupported := _lost_support(name, ours, theirs)) or not ours.correct:
        return unsupported or ours
    recounted = (
        _other_prompt(name, *pair) for pair in _pairs(_generated(their_replies), _generated(replies))
    )
    noted = ours if theirs.correct else ours._replace(notes=(*ours.notes, f"{name}: {theirs.why}"))
    return next(filter(None, recounted), noted)


def _lost_support(name: str, ours: Outcome, theirs: Outcome) -> Outcome | None:
    if ours.obstacle in ("refused", "not-applicable", "cannot-tell") and not ours.measured and theirs.correct:
        why = f"lost support: {name} passes this check, and now {ours.why}"
        return wrong(why)._replace(exchange=ours.exchange)
    return None


def _other_prompt(name: str, was: Reply, now: Reply) -> Outcome | None:
    if None in (was.prompt_tokens, now.prompt_tokens) or was.prompt_tokens == now.prompt_tokens:
        return None
    return now.wrong(f"the same prompt has {now.prompt_tokens} tokens, and had {was.prompt_tokens} in {name}")


def _lost_answer(name: str, replies: Sequence[Reply], their_replies: Sequence[Reply]) -> Outcome | None:
    for was, now in _pairs(_generated(their_replies), _generated(replies)):
        for answers in dict.fromkeys([*was.sought, *now.sought]):
            if was.says(*answers) and not now.says(*answers) and not _is_a_near_tie(was, now, replies):
                return now.wrong(f"it answered {quoted(now.text)}, and {name} says `{answers[0]}`")
    return None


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
