"""What the cases of `images` share. A conversation is a list of turns, and a turn is a list of pieces.

A piece is the name of a picture, or else text. The user and the assistant take turns.
"""

from collections.abc import Sequence

from crux_contracts.plugin import SQUARES, Client, Json, Reply, Settled, image_part, picture

Turns = Sequence[Sequence[str]]

WARM, COOL = "warm.png", "cool.png"


def messages_of(turns: Turns) -> list[Json]:
    return [
        {"role": "assistant", "content": "".join(pieces)}
        if at % 2
        else {"role": "user", "content": list(map(_part, pieces))}
        for at, pieces in enumerate(turns)
    ]


def needs_of(turns: Turns) -> list[str]:
    """An API that lists a message's images apart from its text puts them first."""
    kinds = ([one not in SQUARES for one in pieces] for pieces in turns)
    return ["images", *["image_places"] * any(one != sorted(one) for one in kinds)]


def is_refusal(reply: Reply) -> bool:
    return 400 <= (reply.status or 0) < 500


def with_its_image(client: Client, reply: Reply) -> Reply:
    """As `accepted`, which would blame content parts for what the image caused."""
    if reply.status == 200:
        return client.accepted(reply)
    client.chat("Hello.", max_tokens=1)
    told = f"status {reply.status}: {reply.error}"
    if is_refusal(reply):
        raise Settled(reply.unsupported(f"the server refuses an image with {told}"))
    raise Settled(reply.wrong(f"a valid request with an image got {told}"))


def _part(piece: str) -> Json:
    if piece in SQUARES:
        return image_part(picture(piece), piece.rpartition(".")[2])
    return {"type": "text", "text": piece}
