from collections.abc import Iterable
from functools import partial

from crux_contracts.checks.shared import Survival, faults
from crux_contracts.plugin import Api, ApiCase, ApiCheck, Client, Json, Outcome, Reply

_BROKEN_JSON = '{"messages": [{"role": "user", "content": "Hel'


class BadInput(ApiCheck):
    """A malformed request gets a 4xx with a message, and the server lives on.

    A body that is not JSON must be refused too. Many builds of llama-server give it a 500, so a 5xx for that
    one request is only noted, unless `strict` is true or the baseline gives a 4xx.
    """

    cost = 20
    tasks = frozenset({"generate", "embed", "rerank"})

    strict: bool = False

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        accepted = {"bad_input_accepted": {"where": _is_refused, "status": 200}}
        failed = {"bad_input_got_500": {"where": _is_refused, "status": 500}}
        for name, (what, body) in api.malformed.items():
            yield ApiCase(name, partial(_is_refused_clearly, what, body), faults(**accepted, **failed))
        yield ApiCase("not-json", self._refuses_broken_json, faults(**accepted), basis="convention")

    def _refuses_broken_json(self, client: Client) -> Outcome:
        survival = Survival(client)
        reply = client.send(client.api.path, _BROKEN_JSON)
        status = reply.status or 0
        why = f"a body that is not JSON got status {status}, and not a 4xx"
        if status < 400 or (status >= 500 and self.strict):
            return reply.wrong(why)
        outcome = survival.after("malformed requests")
        return outcome._replace(notes=(why,)) if status >= 500 else outcome

    def weaker_than(self, old: "BadInput") -> bool:
        return old.strict and not self.strict


def _is_refused(reply: Reply) -> bool:
    return reply.status != 200


def _is_refused_clearly(what: str, body: Json, client: Client) -> Outcome:
    survival = Survival(client)
    reply = client.send(client.api.path, body)
    if not 400 <= (reply.status or 0) < 500:
        return reply.wrong(f"{what} got status {reply.status}, and not a 4xx")
    if reply.error == "no message" or not reply.error:
        return reply.wrong(f"{what} got status {reply.status}, with no message")
    return survival.after("malformed requests")
