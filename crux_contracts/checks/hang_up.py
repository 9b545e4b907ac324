from collections.abc import Iterable

from crux_contracts.checks.shared import Survival, counting, faults
from crux_contracts.plugin import Api, ApiCase, ApiCheck, Client, Outcome, Positive

_PIECES_BEFORE_LEAVING = 3


class HangUp(ApiCheck):
    """After a client leaves in the middle of a stream, the next client gets its own reply.

    Several clients leave one after another, as many as `times`, which shows a slot that is never given back.
    """

    cost = 5000  # late, since a server that fails it may answer nothing more

    times: Positive = 5

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        hung = {"where": lambda reply: reply.number and not reply.is_streamed, "broke": "hung"}
        return [ApiCase("", self._lives_on, faults(hung_after_a_client_left=hung), basis="convention")]

    def weaker_than(self, old: "HangUp") -> bool:
        return self.times < old.times

    def _lives_on(self, client: Client) -> Outcome:
        survival, what = Survival(client), "a client left in the middle of a stream"
        for left in range(self.times):
            after = what if left else None
            reply = client.chat(counting(), 48, stream=True, leave_after=_PIECES_BEFORE_LEAVING, after=after)
            if reply.exchange.broke != "left":
                return reply.cannot_tell("the reply was over before the client could leave")
        return survival.after(what)
