from collections.abc import Mapping

from crux_contracts.checks.shared import DOG_QUESTION, reaches_the_model, turns, with_one_reply
from crux_contracts.plugin import Client, Observation, Outcome, ServerCheck, all_of

_SMALL_TALK = ("Hello.", "Hi.", "Nice day.", "It is.")


class History(ServerCheck):
    """Earlier turns reach the model, both the user's and the assistant's.

    A longer turn must count more prompt tokens, and another one must change the reply.
    """

    cost = 260

    def run(self, client: Client) -> Outcome:
        def from_the_user(fact: str) -> list[dict[str, str]]:
            return turns(fact, "Noted.", *_SMALL_TALK, DOG_QUESTION)

        def from_the_assistant(fact: str) -> list[dict[str, str]]:
            return turns("Name my dog.", fact, DOG_QUESTION)

        return all_of(
            lambda: reaches_the_model(client, "the user's first turn", from_the_user),
            lambda: reaches_the_model(client, "the assistant's earlier turn", from_the_assistant),
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"history-dropped": with_one_reply(good)}
