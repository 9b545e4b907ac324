from collections.abc import Mapping
from typing import Any

from crux_contracts.checks.shared import Survival
from crux_contracts.judge.client import CHAT
from crux_contracts.plugin import Client, Observation, Outcome, ServerCheck, edited

_MALFORMED: dict[str, dict[str, Any]] = {
    "a request with no `messages`": {},
    "`messages` that is text, and not a list": {"messages": "Hello."},
    "a message that is a number": {"messages": [7]},
    "a message whose `content` is a number": {"messages": [{"role": "user", "content": 7}]},
}
_BROKEN_JSON = '{"messages": [{"role": "user", "content": "Hel'


class BadInput(ServerCheck):
    """A malformed request gets a 4xx with a message, and the server lives on.

    A body that is not JSON must be refused too. llama-server gives it a 500, so a 5xx for that one request is
    only noted, unless `strict` is true or the baseline gives a 4xx.
    """

    cost = 20

    strict: bool = False

    def run(self, client: Client) -> Outcome:
        survival = Survival(client)
        for what, fields in _MALFORMED.items():
            reply = client.send(CHAT, {"max_tokens": 1} | fields)
            if not 400 <= (reply.status or 0) < 500:
                return reply.wrong(f"{what} got status {reply.status}, and not a 4xx")
            if reply.error == "no message" or not reply.error:
                return reply.wrong(f"{what} got status {reply.status}, with no message")
        reply = client.send(CHAT, _BROKEN_JSON)
        status = reply.status or 0
        why = f"a body that is not JSON got status {status}, and not a 4xx"
        if status < 400 or (status >= 500 and self.strict):
            return reply.wrong(why)
        outcome = survival.after("malformed requests")
        return outcome._replace(notes=(why,)) if status >= 500 else outcome

    def weaker_than(self, old: "BadInput") -> bool:
        return old.strict and not self.strict

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {
            f"bad-input-got-{status}": edited(good, lambda reply: reply.status != 200, status=status)
            for status in (200, 500)
        }
