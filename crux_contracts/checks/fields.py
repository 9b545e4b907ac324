import json
from collections.abc import Iterable
from functools import partial
from typing import Any

from crux_contracts.checks.shared import faults
from crux_contracts.plugin import (
    LEFT_OUT,
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Attempt,
    BaselineChange,
    Client,
    Json,
    Outcome,
    Reply,
    changed,
    wrong,
)

_ASKED = "Say hello."
_LIMIT = 2


class Fields(ApiCheck):
    """No legal value of any field gets a 5xx or an unreadable reply, and no value at all stops the server.

    Each field of the API's request is sent in its other shapes, at its limits and past them. A server may
    refuse a field with a 4xx and a message, which is noted, but not null where the field may be left out. A
    5xx for a value past a limit is only noted too, unless `strict` is true. Both are RED if the baseline
    does better.
    """

    cost = 1000
    tasks = frozenset({"generate", "embed", "rerank"})

    strict: bool = False

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        failed, dropped = faults(field_got_500={"status": 500}), faults(server_died={"broke": "dropped"})
        for path, field in api.request_fields.items():
            for name, value in field.legal.items():
                yield ApiCase(f"{path}/{name}", partial(_is_handled, path, value), failed)
            for name, value in field.illegal.items():
                yield ApiCase(
                    f"{path}/{name}", partial(self._is_survived, path, value), dropped, basis="convention"
                )

    def judge(self, attempt: Attempt) -> Outcome:
        outcome = super().judge(attempt)
        rest = outcome.otherwise or outcome
        is_refused = rest.correct and rest.notes and self.case_of(attempt.request).basis == "reference"
        for name, seen in attempt.others.items() if is_refused else ():
            ours, theirs = (
                super(Fields, self).judge(attempt._replace(seen=one, others={}))
                for one in (attempt.seen, seen)
            )
            if ours.notes and theirs.correct and not theirs.notes:
                lost = wrong(f"lost support: {name} takes it, and now {ours.notes[0]}")._replace(exchange=0)
                return changed([*outcome.changes, BaselineChange("lost support", lost)], rest)
        return outcome

    def weaker_than(self, old: "Fields") -> bool:
        return old.strict and not self.strict

    def _is_survived(self, path: str, value: Any, client: Client) -> Outcome:
        reply = _send(client, path, value)
        why = f"{_spelt(path, value)}, which is not legal, got status {reply.status}: {reply.error}"
        is_an_error = (reply.status or 0) >= 500
        if is_an_error and self.strict:
            return reply.wrong(why)
        client.chat(_ASKED, max_tokens=1, after=_spelt(path, value))
        return RIGHT._replace(notes=(why,) * is_an_error)


def _is_handled(path: str, value: Any, client: Client) -> Outcome:
    reply, what = _send(client, path, value), _spelt(path, value)
    # A value may stop the server after its reply. Or it may be the route that fails, and not the field.
    client.chat(_ASKED, max_tokens=1, after=what)
    if reply.status == 200:
        return reply.wrong(f"with {what}, {reply.unreadable}") if reply.unreadable else RIGHT
    why = f"{what} got status {reply.status}: {reply.error}"
    is_needless = value is None and _send(client, path, LEFT_OUT).status == 200
    if is_needless or not 400 <= (reply.status or 0) < 500 or reply.error == "no message":
        return reply.wrong(why)
    return RIGHT._replace(notes=(why,))


def _send(client: Client, path: str, value: Any) -> Reply:
    api = client.api
    plain = api.encode(client.request(_ASKED, max_tokens=_LIMIT))
    for name, other in {**api.request_fields[path].beside, path: value}.items():
        plain = _with(plain, name, other)
    return client.send(api.path, plain)


def _with(body: Json, path: str, value: Any) -> Json:
    name, _, rest = path.partition(".")
    changed = body | {name: _with(body.get(name) or {}, rest, value) if rest else value}
    return {key: one for key, one in changed.items() if one is not LEFT_OUT}


def _spelt(path: str, value: Any) -> str:
    if value is LEFT_OUT:
        return f"no `{path}`"
    text = json.dumps(value, ensure_ascii=False)
    return f"`{path}: {text if len(text) <= 80 else text[:80] + '...'}`"
