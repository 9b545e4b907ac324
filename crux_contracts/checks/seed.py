from collections.abc import Mapping
from functools import partial

from crux_contracts.plugin import RIGHT, Client, Observation, Outcome, ServerCheck, edited, quoted

_ASKED = "Invent three strange names for a dragon. Write only the names."
_ROOMS = (20, 96)
"""The second is for a model that always opens with the same words."""
_OTHER_SEEDS = (7, 8, 9)
_SEEDS = (11, 12, 13)


class Seed(ServerCheck):
    """A seed repeats a sampled reply, and another seed changes it.

    Rounding can tip one sample, so three seeds must all fail to repeat before it is RED.
    """

    cost = 90
    flags = ("seed", "temperature")

    def run(self, client: Client) -> Outcome:
        for room in _ROOMS:
            sample = partial(client.chat, _ASKED, room, temperature=1.0)
            # This one also fills the prompt cache, so that the two which must agree are computed alike.
            other = sample(seed=_OTHER_SEEDS[0])
            for seed in _SEEDS:
                first, second = sample(seed=seed), sample(seed=seed)
                if first.generated == second.generated:
                    break
            else:
                return second.wrong(
                    f"the seed {seed} gave {quoted(first.generated)}, then {quoted(second.generated)}"
                )
            if other.generated != first.generated or any(
                sample(seed=seed).generated != first.generated for seed in _OTHER_SEEDS[1:]
            ):
                return RIGHT
        return other.wrong(f"at temperature 1, four seeds all gave {quoted(first.generated)}")

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "seed-ignored": edited(good, text=lambda reply: f"Name {reply.number}"),
            "never-samples": edited(good, text="The same name"),
        }
