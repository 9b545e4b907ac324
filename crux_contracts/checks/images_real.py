"""The cases of `images` on a real model, whose right reply is not known. A change must change the reply."""

from collections.abc import Iterator, Mapping, Sequence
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
    largest_shift,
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
    """A reply from the cache is rounded otherwise than a new one, and that must not pass for the change. So
    the change must show between the two first replies, and between the two last.
    """
    if _is_said_to_take_none(client):
        return client.replies[-1].not_applicable("the server says that this model takes no images")
    first, second, third, changed, again = replies = [_ask(client, it) for it in [one] * 3 + [other] * 2]
    if (found := difference(second, third)).kind == "real":
        return third.wrong(f"the same image gave another reply: {found.where}")
    if not all(reply.first.logprobs for reply in replies):
        return _by_the_text(what, one, other, client, replies)
    noise, pairs = largest_shift(second, third), ((first, changed), (third, again))
    shifts = [largest_shift(*pair) for pair in pairs if difference(*pair).kind != "real"]
    if not shifts or (shift := min(shifts)) > max(_LEAST_SHIFT, _TIMES_THE_NOISE * noise):
        return RIGHT
    if max(noise, shift) <= _LEAST_SHIFT:
        return changed.wrong(f"{what} gives the same logprobs")
    return changed.cannot_tell(f"{what} moves a logprob by {shift:.2g}, and a repeat by {noise:.2g}")


def _by_the_text(what: str, one: Turns, other: Turns, client: Client, replies: Sequence[Reply]) -> Outcome:
    _, second, third, changed, _ = replies
    texts = [reply.generated for reply in replies]
    if second.generated == third.generated and set(texts[:3]).isdisjoint(texts[3:]):
        return RIGHT
    plain = client.chat(_without_images(one), max_tokens=1)
    if plain.prompt_tokens is not None and plain.prompt_tokens == third.prompt_tokens:
        return third.wrong("an image does not reach the model: it adds no token to the prompt")
    if len(set(texts)) > 1:  # A hosted server may vary at temperature 0.
        return changed.unsupported("it gives no logprobs, and its text varies with no change to the request")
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


def _is_said_to_take_none(client: Client) -> bool:
    """By llama-server or ollama. How they refuse an image is for the echo model to show."""
    if dig(loaded(client.peek("/props")), "modalities", "vision") is False:
        return True
    able = dig(loaded(client.peek("/api/show", {})), "capabilities")
    return isinstance(able, list) and "vision" not in able
