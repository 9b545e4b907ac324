import re
from collections.abc import Iterable
from typing import Any

from crux_contracts.checks.round_trip import CHANGED, wrong_after
from crux_contracts.checks.shared import (
    faults,
    whole_and_streamed,
)
from crux_contracts.plugin import (
    DIE,
    PLAIN,
    RIGHT,
    ROLL,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Outcome,
    Reply,
    quoted,
)

_ASKED = "Invent three strange names for a ship."
_ROLLS = 32
_ROOMS = (16, 96, 96)
"""One for each try. A model may always open with the same words."""


class Choices(ApiCheck):
    """`n: 2` gives two choices, whole and streamed.

    Each has its index, its text and its finish reason. At temperature 1 they are not always the same.

    With the echo model, each of three choices must be exact, and roll the die for itself.
    """

    cost = 80
    is_gentle = True
    needs_no_real_model = True

    @property
    def server_needs(self) -> dict[str, Any]:
        return {"clients": 2}

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return whole_and_streamed(_two, faults(choice_empty={"text": ""}), ["n"])

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        cases = whole_and_streamed(_three, CHANGED, ["n"])
        return [case._replace(builds_on=["parse/text"]) for case in cases]


def flaw_of_indexes(reply: Reply, n: int) -> str | None:
    indexes = sorted(reply.choices)
    return (
        None if indexes == [*range(n)] else f"`n` is {n}, and the reply's choices have the indexes {indexes}"
    )


def _two(client: Client, stream: bool | None) -> Outcome:
    for room in _ROOMS:
        reply = client.chat(_ASKED, room, n=2, temperature=1.0, stream=stream)
        if flaw := flaw_of_indexes(reply, 2):
            return reply.wrong(flaw)
        if not all(choice.finish for choice in reply.choices.values()):
            return reply.wrong("a choice has no finish reason")
        texts = [choice.reasoning + choice.text for choice in reply.choices.values()]
        if all(texts) and texts[0] != texts[1]:  # A sample may be the end token alone.
            return RIGHT
    what = f"both choices are {quoted(texts[0])}" if all(texts) else "a choice is empty"
    return reply.wrong(f"{what}, as in each of {len(_ROOMS)} tries at temperature 1")


def _three(echo: EchoClient, stream: bool | None) -> Outcome:
    """Each choice says the same words, and then rolls the die. Two roll alike once in 10^17 times."""
    line = echo.opening()
    line = line._replace(text=line.text + PLAIN.content)
    script = echo.script(line.text) + ROLL * _ROLLS
    reply = echo.accepted(echo.say(line, script, n=3, temperature=1, stream=stream))
    if flaw := flaw_of_indexes(reply, 3):
        return reply.wrong(flaw)
    texts = [choice.text.strip() for choice in reply.choices.values()]
    for text, choice in zip(texts, reply.choices.values(), strict=True):
        if not re.fullmatch(f"{re.escape(PLAIN.content)}[{''.join(DIE)}]{{{_ROLLS}}}", text):
            return wrong_after(
                line, reply, f"a choice is not its words and {_ROLLS} rolls of the die: {quoted(text)}"
            )
        if choice.finish != "stop":
            return wrong_after(line, reply, f"a choice's finish reason is `{choice.finish}`, not `stop`")
    return (
        RIGHT
        if len(set(texts)) == 3
        else reply.wrong(f"at temperature 1, two choices are {quoted(texts[1])}")
    )
