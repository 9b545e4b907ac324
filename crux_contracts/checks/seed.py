from collections.abc import Iterable
from functools import partial
from itertools import chain

from crux_contracts.checks.shared import (
    faults,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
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
_THOUGHT_CHARACTERS = 400


class Seed(ApiCheck):
    """A seed repeats a sampled reply, and another seed changes it.

    Rounding can tip one sample, so three seeds must all fail to repeat before it is RED.
    """

    cost = 90
    flags = ("seed", "temperature")

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        wrong = faults(
            seed_ignored={"text": lambda reply: f"Name {reply.number}"},
            never_samples={"text": "The same name", "reasoning": ""},
        )
        return [ApiCase("", _repeats_a_sample, wrong, ["seed"])]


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
