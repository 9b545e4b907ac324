"""The cases of `images` on the echo model, which reads a picture back as the letters of its colours."""

import re
from collections.abc import Iterator, Sequence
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
from crux_contracts.checks.render import read_back
from crux_contracts.checks.shared import faults
from crux_contracts.plugin import (
    CHAT,
    RIGHT,
    SQUARES,
    ApiCase,
    EchoClient,
    Json,
    Outcome,
    Reply,
    Settled,
    image_part,
    in_bytes,
    picture,
    quoted,
)

REFUSED = "refused"

_ASKS, _ADDS, _SAYS = "Alfa asks.", "Bravo adds.", "Charlie says."
_PLACES: dict[str, Turns] = {
    "before": [[WARM, _ASKS]],
    "between": [[_ASKS, WARM, _ADDS]],
    "after": [[_ASKS, WARM]],
    "two": [[WARM, COOL, _ASKS]],
    "two-apart": [[COOL, _ASKS, WARM, _ADDS]],
    "twice": [[WARM, WARM, _ASKS]],
    "earlier-turn": [[WARM, _ASKS], [_SAYS], [_ADDS]],
    "each-turn": [[COOL, _ASKS], [_SAYS], [WARM, _ADDS]],
}
_ENCODINGS = {
    "jpeg": "warm.jpeg",
    "jpeg-progressive": "progressive.jpeg",
    "gif": "warm.gif",
    "webp": "warm.webp",
    **{f"png-{kind}": f"{kind}.png" for kind in ("palette", "alpha", "grey", "large")},
}
_IN_TURN: list[Turns] = [[[_ASKS], [_SAYS], [one, _ADDS]] for one in (WARM, WARM, "nearly.png", COOL, WARM)]
"""Each finds the one before it in the cache, and differs from that only in its picture."""
_CUT_SHORT = 48
"""Bytes of a PNG: its header, and a little of its pixels."""
_NOT_REFUSED = faults(
    image_accepted={"where": is_refusal, "status": 200},
    image_got_500={"where": is_refusal, "status": 500},
)
_DROPPED = faults(image_dropped={"text": in_bytes(_ASKS + _SAYS + _ADDS), "reasoning": ""})


def cases() -> Iterator[ApiCase]:
    refuses = partial(_refuses, "an image for a text model", image_part(picture(WARM)))
    yield ApiCase(REFUSED, refuses, _NOT_REFUSED, ["images"], "convention")
    each: dict[str, Sequence[Turns]] = {name: [turns] for name, turns in _PLACES.items()}
    each |= {name: [[[file, _ASKS]]] for name, file in _ENCODINGS.items()} | {"cached": _IN_TURN}
    for name, conversations in each.items():
        run, needs = partial(_reads_each, conversations, name in _ENCODINGS), needs_of(conversations[0])
        is_the_decoders = name.startswith(("png-", "jpeg-"))  # Every API shares it.
        yield ApiCase(name, run, _DROPPED, needs, every_api=not is_the_decoders, builds_on=["render/turns"])
    refuses = partial(_refuses, "a PNG that is cut short", image_part(picture(WARM)[:_CUT_SHORT]))
    yield ApiCase("cut-short", refuses, _NOT_REFUSED, ["images"], "convention")


def _refuses(what: str, part: Json, echo: EchoClient) -> Outcome:
    reply = echo.try_chat(
        [{"role": "user", "content": [part, {"type": "text", "text": _ASKS}]}], max_tokens=1
    )
    # A server that refuses everything, or dies of the image, must not pass.
    echo.chat(_ASKS, max_tokens=1, after=what)
    if reply.status == 200:
        return reply.wrong(f"{what} got an answer, and not a 4xx")
    if not is_refusal(reply):
        return reply.wrong(f"{what} got status {reply.status}, and not a 4xx: {reply.error}")
    if reply.error in ("", "no message"):
        return reply.wrong(f"{what} got status {reply.status}, with no message")
    return RIGHT


def _reads_each(conversations: Sequence[Turns], is_an_encoding: bool, echo: EchoClient) -> Outcome:
    outcome = RIGHT
    for at, turns in enumerate(conversations):
        reply, prompt = _read(echo, turns, is_an_encoding)
        start, shown = echo.facts["start"], (f"the prompt is {prompt!r}",)
        if fault := _fault(turns, _bare(prompt.replace(start, ""))):
            after = "after the same text with another image, " * bool(at)
            return reply.wrong(after + fault)._replace(notes=shown)
        # It is told last, so that it hides no other fault. The template itself may repeat the token.
        if start and _later_starts(prompt, start) > _later_starts(_expected(echo, turns), start):
            outcome = reply.wrong("the start token comes again beside an image")._replace(notes=shown)
    return outcome


def _texts(turns: Turns) -> list[str]:
    return ["".join(SQUARES.get(piece, piece) for piece in pieces) for pieces in turns]


def _expected(echo: EchoClient, turns: Turns) -> str:
    spelt = [one | {"content": text} for one, text in zip(messages_of(turns), _texts(turns), strict=True)]
    return str(echo.template("prompt", {"messages": spelt}))


def _later_starts(prompt: str, start: str) -> int:
    """`render` judges those that open it."""
    return re.sub(f"^({re.escape(start)})*", "", prompt).count(start)


def _read(echo: EchoClient, turns: Turns, is_an_encoding: bool) -> tuple[Reply, str]:
    request, expected = {"messages": messages_of(turns)}, _expected(echo, turns)
    try:
        return read_back(echo, request, expected, with_its_image, to_its_end=turns[-1][-1] in SQUARES)
    except Settled as early:
        if early.outcome.obstacle == "refused" and not is_an_encoding and _sees_none(echo):
            raise Settled(echo.replies[-1].wrong(f"though it has a projector, {early.outcome.why}")) from None
        raise


def _sees_none(echo: EchoClient) -> bool:
    """One API may lack images, but a server that takes a projector must take them in some."""
    return is_refusal(echo.through(CHAT).try_chat(messages_of(_PLACES["before"]), max_tokens=1))


def _fault(turns: Turns, prompt: str) -> str | None:
    texts = _texts(turns)
    pictures = [SQUARES[piece] for pieces in turns for piece in pieces if piece in SQUARES]
    for letters in dict.fromkeys(pictures):
        times, wanted = prompt.count(letters), pictures.count(letters)
        if not times:
            return f"the image with the colours {letters} does not reach the model as it is"
        if times != wanted:
            return f"an image that was sent {_times(wanted)} reaches the model {_times(times)}"
    if not re.search(".*".join(re.escape(_bare(text)) for text in texts), prompt):
        return f"an image is out of its place: the model should read {', then '.join(map(quoted, texts))}"
    return None


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _bare(text: str) -> str:
    """Servers join a message's parts with white space of their own."""
    return "".join(text.split())
