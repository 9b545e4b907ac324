from collections.abc import Iterable

from crux_contracts.checks.round_trip import CHANGED, SLOTS, each_exact
from crux_contracts.checks.shared import Survival, counting, faults
from crux_contracts.plugin import Api, ApiCase, ApiCheck, Client, EchoClient, Json, Outcome, Positive

PIECES_BEFORE_LEAVING = 3
TOO_QUICK = "the reply was over before the client could leave"


class HangUp(ApiCheck):
    """After a client leaves in the middle of a stream, the next client gets its own reply.

    Several clients leave one after another, as many as `times`, which shows a slot that is never given back.

    The echo model must then give several clients their exact texts.
    """

    cost = 5000  # late, since a server that fails it may answer nothing more
    needs_no_real_model = True

    times: Positive = 5

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        hung = {"where": lambda reply: reply.number and not reply.is_streamed, "broke": "hung"}
        return [ApiCase("", self._lives_on, faults(hung_after_a_client_left=hung), basis="convention")]

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return [ApiCase("", self._leaves_nothing, CHANGED, basis="convention", builds_on=["parse/text"])]

    def weaker_than(self, old: "HangUp") -> bool:
        return self.times < old.times

    def _leaves_nothing(self, echo: EchoClient) -> Outcome:
        script, parameters = running_on(echo)
        for _ in range(self.times):
            reply = echo.chat(script, leave_after=PIECES_BEFORE_LEAVING, **parameters)
        outcome = each_exact(echo, SLOTS, None, "after a client left in the middle of a stream")
        has_left = any(one.exchange.broke == "left" for one in echo.replies)
        return outcome if has_left or not outcome.correct else reply.cannot_tell(TOO_QUICK)

    def _lives_on(self, client: Client) -> Outcome:
        survival, what = Survival(client), "a client left in the middle of a stream"
        for left in range(self.times):
            after = what if left else None
            reply = client.chat(counting(), 48, stream=True, leave_after=PIECES_BEFORE_LEAVING, after=after)
            if reply.exchange.broke != "left":
                return reply.cannot_tell(TOO_QUICK)
        return survival.after(what)


def running_on(echo: EchoClient) -> tuple[str, Json]:
    """A message and its parameters. With no end token in it, the model goes on for twice its delay."""
    line = echo.opening()
    opening = echo.script(line.text)
    script = opening + echo.filler(echo.room(line) + 1 - len(opening))
    return script, line.parameters | {"max_tokens": 2 * len(script), "stream": True}
