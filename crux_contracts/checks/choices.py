from collections.abc import Iterable
from typing import Any

from crux_contracts.checks.shared import (
    faults,
    whole_and_streamed,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    Outcome,
    quoted,
)

_ASKED = "Invent three strange names for a ship."
_ROOMS = (16, 96, 96)
"""One for each try. A model may always open with the same words."""


class Choices(ApiCheck):
    """`n: 2` gives two choices, whole and streamed.

    Each has its index, its text and its finish reason. At temperature 1 they are not always the same.
    """

    cost = 80

    @property
    def server_needs(self) -> dict[str, Any]:
        return {"clients": 2}

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return whole_and_streamed(_two, faults(choice_empty={"text": ""}), ["n"])


def _two(client: Client, stream: bool | None) -> Outcome:
    for room in _ROOMS:
        reply = client.chat(_ASKED, room, n=2, temperature=1.0, stream=stream)
        if sorted(reply.choices) != [0, 1]:
            return reply.wrong(f"`n` is 2, and the reply's choices have the indexes {sorted(reply.choices)}")
        if not all(choice.finish for choice in reply.choices.values()):
            return reply.wrong("a choice has no finish reason")
        texts = [choice.reasoning + choice.text for choice in reply.choices.values()]
        if all(texts) and texts[0] != texts[1]:  # A sample may be the end token alone.
            return RIGHT
    what = f"both choices are {quoted(texts[0])}" if all(texts) else "a choice is empty"
    return reply.wrong(f"{what}, as in each of {len(_ROOMS)} tries at temperature 1")
