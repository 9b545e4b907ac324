from collections.abc import Mapping

from crux_contracts.checks.shared import Survival, flaw_of
from crux_contracts.plugin import Client, Observation, Outcome, Positive, ServerCheck, edited


class Endurance(ServerCheck):
    """The server answers `requests` requests in a row, and still answers rightly afterwards."""

    cost = 900

    requests: Positive = 50

    def run(self, client: Client) -> Outcome:
        survival = Survival(client)
        for number in range(1, self.requests + 1):
            reply = client.chat(f"What comes after {number}?", 3)
            reply.should_say(str(number + 1))
            if flaw := flaw_of(reply):
                return reply.wrong(f"at request {number} of {self.requests}, {flaw}")
        return survival.after(f"{self.requests} requests")

    def weaker_than(self, old: "Endurance") -> bool:
        return self.requests < old.requests

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"empty-in-the-end": edited(good, lambda reply: reply.number >= self.requests - 1, text="")}
