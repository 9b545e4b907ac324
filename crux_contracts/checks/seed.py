from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any

from crux_contracts.checks.die import FACES, roll
from crux_contracts.checks.shared import (
    faults,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Outcome,
    Reply,
    quoted,
    shows_thinking,
)

_ASKED = "Invent three strange names for a dragon. Write only the names."
_ROOMS = (20, 96)
"""The second is for a model that always opens with the same words."""
_OTHER_SEEDS = (7, 8, 9)
_SEEDS = (11, 12, 13)
_EDGE_SEEDS = (0, 1, 2**16 + 1, 2**31 - 1, None)
_ROLLS = 32
_THOUGHT_CHARACTERS = 400


class Seed(ApiCheck):
    """A seed repeats a sampled reply, and another seed changes it.

    Rounding can tip one sample, so three seeds must all fail to repeat before it is RED.

    The echo model rolls its die with the seeds 0, 1 and two large ones, and with none.
    """

    cost = 90
    is_gentle = True
    needs_no_real_model = True
    flags = ("seed", "temperature")

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        wrong = faults(
            seed_ignored={"text": lambda reply: f"Name {reply.number}"},
            never_samples={"text": "The same name", "reasoning": ""},
        )
        return [ApiCase("", _repeats_a_sample, wrong, ["seed"])]

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        same = faults(never_samples={"text": FACES[0] * _ROLLS})
        return [ApiCase("", repeats_the_rolls, same, ["seed"], builds_on=["parse/text"])]


def _repeats_a_sample(client: Client) -> Outcome:
    for room in _ROOMS:
        sample = partial(client.chat, _ASKED, room, temperature=1.0)
        # This one also fills the prompt cache, so that the two which must agree are computed alike.
        other = sample(seed=_OTHER_SEEDS[0])
        for seed in _SEEDS:
            first, second = sample(seed=seed), sample(seed=seed)
            if _start(first) == _start(second):
                break
        else:
            return second.wrong(
                f"the seed {seed} gave {quoted(first.generated)}, then {quoted(second.generated)}"
            )
        others = chain([other], (sample(seed=seed) for seed in _OTHER_SEEDS[1:]))
        if any(_start(one) != _start(first) for one in others):
            return RIGHT
    return other.wrong(f"at temperature 1, four seeds all gave {quoted(first.generated)}")


def _start(reply: Reply) -> str:
    """On a server that others share, rounding tips some sample in any long thought."""
    return reply.generated[: _THOUGHT_CHARACTERS if shows_thinking(reply) else None]


def repeats_the_rolls(echo: EchoClient) -> Outcome:
    """Two fair runs of the die agree once in 10^17 times."""
    earlier: list[list[int]] = []
    # An adapter gives a command line a seed of its own.
    for seed in _EDGE_SEEDS[: -1 if echo.is_command_line else None]:
        reply, first, second = rolled_twice(echo, _ROLLS, seed=seed)
        if seed is not None and first != second:
            return not_repeated(reply, seed)
        if first in earlier or (seed is None and first == second):
            return not_changed(reply, seed)
        earlier.append(first)
    return RIGHT


def rolled_twice(echo: EchoClient, count: int, **parameters: Any) -> tuple[Reply, list[int], list[int]]:
    """Whole, and then streamed."""
    (_, first), (reply, second) = (roll(echo, count, **parameters, stream=one) for one in (None, True))
    return reply, first, second


def not_repeated(reply: Reply, seed: int) -> Outcome:
    """A seed that overflows is a bug of its own, so it has other words."""
    which = "seed" if seed < 2**31 else "very large seed"
    return reply.wrong(f"the {which} {seed} rolls the die in one way, and then in another")


def not_changed(reply: Reply, seed: int | None) -> Outcome:
    what = "two requests with no seed" if seed is None else f"the seed {seed} and another"
    return reply.wrong(f"{what} roll the die in the same way")
