"""The cases of `images` on a real model, whose right reply is not known. A change must change the reply."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from crux_contracts.checks.images_shared import (
    COOL,
    WARM,
    Turns,
    is_refusal,
    messages_of,
    needs_of,
    with_its_image,
)
from crux_contracts.plugin import (
    CHAT,
    RIGHT,
    SQUARES,
    ApiCase,
    Client,
    Json,
    Observation,
    Outcome,
    Reply,
    could_have_said,
    difference,
    dig,
    edited,
    loaded,
)

_LOOK, _NOTED, _QUESTION = "Look at this.", "I have looked.", "Which colours do you see?"
_ROOM = 16
_LEAST_SHIFT = 0.01
_TIMES_THE_NOISE = 4
"""A change must move a logprob by that much, and by this many times what a repeat moves one."""
_ANOTHER = "another image"
_CHANGES: dict[str, tuple[str, Turns, Turns]] = {
    "between": (_ANOTHER, [[_LOOK, WARM, _QUESTION]], [[_LOOK, COOL, _QUESTION]]),
    "after": (_ANOTHER, [[_QUESTION, WARM]], [[_QUESTION, COOL]]),
    "earlier-turn": (
        _ANOTHER,
        [[WARM, _LOOK], [_NOTED], [_QUESTION]],
        [[COOL, _LOOK], [_NOTED], [_QUESTION]],
    ),
    "first-of-two": (_ANOTHER, [[WARM, WARM, _QUESTION]], [[COOL, WARM, _QUESTION]]),
    "second-of-two": (_ANOTHER, [[WARM, WARM, _QUESTION]], [[WARM, COOL, _QUESTION]]),
    "moved": ("the image in another place", [[_QUESTION, WARM]], [[WARM, _QUESTION]]),
    "swapped": ("two images in the other order", [[WARM, COOL, _QUESTION]], [[COOL, WARM, _QUESTION]]),
    "jpeg": (_ANOTHER, [["warm.jpeg", _QUESTION]], [["cool.jpeg", _QUESTION]]),
}


def cases() -> Iterator[ApiCase]:
    yield ApiCase("before", _is_told_apart, _all_alike, ["images"])
    for name, (what, one, other) in _CHANGES.items():
        yield ApiCase(name, partial(_changes, what, one, other), _all_alike, needs_of([*one, *other]))
    for kind in ("gif", "webp"):
        yield ApiCase(kind, partial(_is_told_apart, kind=kind), _all_alike, ["images"])


def _all_alike(good: Observation) -> Mapping[str, Observation]:
    last = next(one for one in reversed(good.exchanges or ()) if one.status == 200)
    return {"image-dropped": edited(good, lambda reply: reply.exchange.path == last.path, body=last.body)}


def _is_told_apart(client: Client, kind: str = "png") -> Outcome:
    """Then the same pixels in other bytes must give the first reply, or the model may be reading base64."""
    one, other = ([[f"{name}.{kind}", _QUESTION]] for name in ("warm", "cool"))
    if not (outcome := _changes(_ANOTHER, one, other, client)).correct:
        return outcome
    first = next(
        reply for reply in client.replies if reply.choices and reply.asked.get("messages") == messages_of(one)
    )
    for turns, when in ((one, "after another image"), ([["palette.png", _QUESTION]], "in another encoding")):
        if (found := difference(first, again := _ask(client, turns))).kind == "real":
            return again.wrong(f"{when}, the same image gave another reply: {found.where}")
    return RIGHT


def _changes(what: str, one: Turns, other: Turns, client: Client) -> Outcome:
    """The second and third replies come from the cache. So does the last, if the change never arrives."""
    if _is_said_to_take_none(client):
        return client.replies[-1].not_applicable("the server says that this model takes no images")
    _, second, third = (_ask(client, one) for _ in range(3))
    changed = _ask(client, other)
    if (found := difference(second, third)).kind == "real":
        return third.wrong(f"the same image gave another reply: {found.where}")
    if not (third.first.logprobs and changed.first.logprobs):
        return _by_the_text(what, one, other, client, (second, third, changed))
    noise, shift = _shift(second, third), _shift(third, changed)
    if difference(third, changed).kind == "real" or shift > max(_LEAST_SHIFT, _TIMES_THE_NOISE * noise):
        return RIGHT
    if noise <= _LEAST_SHIFT:
        return changed.wrong(f"{what} gives the same logprobs")
    return changed.cannot_tell(f"{what} moves a logprob by {shift:.2g}, and a repeat by {noise:.2g}")


def _by_the_text(
    what: str, one: Turns, other: Turns, client: Client, replies: tuple[Reply, Reply, Reply]
) -> Outcome:
    second, third, changed = replies
    if second.generated != third.generated:
        return third.cannot_tell("the same image gave another reply, and no logprobs show why")
    if third.generated != changed.generated:
        return RIGHT
    plain = client.chat(_without_images(one), max_tokens=1)
    if plain.prompt_tokens is not None and plain.prompt_tokens == third.prompt_tokens:
        return third.wrong("an image does not reach the model: it adds no token to the prompt")
    if (chat := client.through(CHAT)) is not client:
        was, now = _ask(chat, one), _ask(chat, other)
        # Only where the two APIs agree on the first, and the change is no near tie.
        if was.generated == third.generated and not could_have_said(now, third.generated):
            return changed.wrong(f"{what} gives the same reply, though it does not through the chat API")
    return changed.unsupported("it gives no logprobs, and the reply's text alone does not show the change")


def _without_images(turns: Turns) -> list[Json]:
    return messages_of([[piece for piece in pieces if piece not in SQUARES] for pieces in turns])


def _ask(client: Client, turns: Turns) -> Reply:
    messages = messages_of(turns)
    wanted: Json = {"logprobs": True, "top_logprobs": 5} if "logprobs" in client.api.features else {}
    reply = client.try_chat(messages, _ROOM, **wanted)
    return with_its_image(client, client.try_chat(messages, _ROOM) if wanted and is_refusal(reply) else reply)


def _shift(one: Reply, other: Reply) -> float:
    """The most that a listed logprob moves, up to the first token in which the replies differ."""
    shifts = [0.0]
    for left, right in zip(one.first.logprobs or (), other.first.logprobs or (), strict=False):
        ours, theirs = (
            {it.token: it.logprob for it in (entry, *entry.alternatives)} for entry in (left, right)
        )
        both = (abs(value - theirs[token]) for token, value in ours.items() if token in theirs)
        shifts += filter(math.isfinite, both)
        if left.token != right.token:
            break
    return max(shifts)


def _is_said_to_take_none(client: Client) -> bool:
    """By llama-server or ollama. How they refuse an image is for the echo model to show."""
    if dig(loaded(client.peek("/props")), "modalities", "vision") is False:
        return True
    able = dig(loaded(client.peek("/api/show", {})), "capabilities")
    return isinstance(able, list) and "vision" not in able
