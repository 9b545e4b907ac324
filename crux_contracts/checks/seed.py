from collections.abc import Mapping

from crux_contracts.plugin import RIGHT, Client, Observation, Outcome, Reply, ServerCheck, edited, quoted

_ASKED = "Invent three strange names for a dragon."
_OTHER_SEEDS = (7, 8, 9)
_SEEDS = (11, 12, 13)


class Seed(ServerCheck):
    """A seed repeats a sampled reply, and another seed changes it.

    Rounding can tip one sample, so three seeds must all fail to repeat before it is RED.
    """

    cost = 90
    flags = ("seed", "temperature")

    def run(self, client: Client) -> Outcome:
        def sample(seed: int) -> Reply:
            return client.chat(_ASKED, 20, temperature=1.0, seed=seed)

        # This one also fills the prompt cache, so that the two which must agree are computed alike.
        other = sample(_OTHER_SEEDS[0])
        for seed in _SEEDS:
            first, second = sample(seed), sample(seed)
            if first.generated == second.generated:
                break
        else:
            return second.wrong(
                f"the seed {seed} gave {quoted(first.generated)}, then {quoted(second.generated)}"
            )
        if other.generated != first.generated or any(
            sample(seed).generated != first.generated for seed in _OTHER_SEEDS[1:]
        ):
            return RIGHT
        return other.wrong(f"at temperature 1, four seeds all gave {quoted(first.generated)}")

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "seed-ignored": edited(good, text=lambda reply: f"Name {reply.number}"),
            "never-samples": edited(good, text="The same name"),
        }
