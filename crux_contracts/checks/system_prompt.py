from collections.abc import Mapping

from crux_contracts.checks.shared import DOG_QUESTION, reaches_the_model, with_one_reply
from crux_contracts.plugin import Client, Observation, Outcome, ServerCheck


class SystemPrompt(ServerCheck):
    """The system message reaches the model.

    A longer one must count more prompt tokens, and another one must change the reply. The model need not obey
    it.
    """

    cost = 100
    flags = ("system",)

    def run(self, client: Client) -> Outcome:
        def with_fact(fact: str) -> list[dict[str, str]]:
            return [{"role": "system", "content": fact}, {"role": "user", "content": DOG_QUESTION}]

        return reaches_the_model(client, "the system message", with_fact)

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"system-message-dropped": with_one_reply(good)}
