"""What an encoder is given. A change here makes every stored reference useless."""

import zlib

QUERY = "What do bees make from flowers?"
ANSWER = "Bees collect nectar from flowers and make honey."
SHORT = (
    "The train to the coast leaves at seven.",
    ANSWER,
    "Snow",
    "My uncle keeps bees, but he sells only the wax, and he sells it to a woman who makes candles.",
    "A kettle, two cups and some flowers stood on the table.",
)
"""They differ in length and in meaning. `ANSWER` is not first, where a server that does nothing leaves it."""

_COMMON = (
    "the a and to of in on at he she it we who what do from make but only some two road water house day "
    "night old long cold green small river stone field wind door bread salt north winter walk sing open"
)
WORDS = _COMMON.split()
"""Each is one token in any ordinary vocabulary."""


def words(count: int, seed: str = "") -> str:
    return " ".join(WORDS[zlib.crc32(f"{seed} {at}".encode()) % len(WORDS)] for at in range(count))


COMPARED = (
    *SHORT,
    "THE Train isn't LATE: 12,045 people (or more?) wait.",
    "  a line\nand\tanother  ",
    "Café naïve, 山 and вода \U0001f41d",
    words(200),
)
"""Those that are held against transformers."""
