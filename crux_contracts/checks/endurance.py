from collections.abc import Iterable

from crux_contracts.checks.shared import (
    Survival,
    faults,
    flaw_of,
)
from crux_contracts.plugin import (
    Api,
    ApiCase,
    ApiCheck,
    Client,
    Outcome,
    Positive,
)


class Endurance(ApiCheck):
    """The server answers `requests` requests in a row, and still answers rightly afterwards."""

    cost = 900

    requests: Positive = 50

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        empty = {"where": lambda reply: reply.number >= self.requests - 1, "text": " "}
        return [ApiCase("", self._endures, faults(empty_in_the_end=empty), basis="convention")]

    def _endures(self, client: Client) -> Outcome:
        survival = Survival(client)
        for number in range(1, self.requests + 1):
            reply = client.chat(f"What comes after {number}?", 3)
            reply.should_say(str(number + 1))
            if flaw := flaw_of(reply):
                return reply.wrong(f"at request {number} of {self.requests}, {flaw}")
        return survival.after(f"{self.requests} requests")

    def weaker_than(self, old: "Endurance") -> bool:
        return self.requests < old.requests
