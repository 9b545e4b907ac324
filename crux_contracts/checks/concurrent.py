from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from crux_contracts.checks.round_trip import CHANGED, each_exact
from crux_contracts.checks.shared import (
    DOG_NAMES,
    dog_question,
    faults,
    flaw_of,
    named_in,
    whole_and_streamed,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Outcome,
    quoted,
)

_ROOM = 24


class Concurrent(ApiCheck):
    """Requests that arrive at once each get their own reply, whole and streamed.

    Each of the `requests` asks for the name of another dog, so a reply that reaches the wrong client shows. A
    model that gives the same wrong answer when it is asked alone is not held against the server.

    The echo model must give each its exact text.
    """

    cost = 400

    requests: Annotated[int, Field(ge=2, le=len(DOG_NAMES))] = 8

    @property
    def server_needs(self) -> dict[str, Any]:
        return {"clients": self.requests}

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return whole_and_streamed(self._each_its_own, faults(reply_of_another={"text": DOG_NAMES[1]}))

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        cases = whole_and_streamed(self._each_exact, CHANGED)
        return [case._replace(builds_on=["parse/text"]) for case in cases]

    def weaker_than(self, old: "Concurrent") -> bool:
        return self.requests < old.requests

    def _each_exact(self, echo: EchoClient, stream: bool | None) -> Outcome:
        return each_exact(echo, self.requests, stream, "beside other requests")

    def _each_its_own(self, client: Client, stream: bool | None) -> Outcome:
        names = DOG_NAMES[: self.requests]
        client.chat("Say hello.", 4)  # alone first, to learn the server's speed
        replies = client.together([dog_question(name) for name in names], _ROOM, stream=stream)
        for own, reply in zip(names, replies, strict=True):
            foreign = named_in(reply, names) - {own}
            if foreign and (crossed := foreign - named_in(client.chat(dog_question(own), _ROOM), names)):
                return reply.wrong(
                    f"the reply about {own} holds `{min(crossed)}`, which is from another client's request"
                )
        for own, reply in zip(names, replies, strict=True):
            if flaw := flaw_of(reply):
                return reply.wrong(f"with {len(names)} requests at once, {flaw}")
            if not reply.says(own) and client.chat(dog_question(own), _ROOM).says(own):
                return reply.wrong(
                    f"beside other requests it answered {quoted(reply.text)}, and alone it says `{own}`"
                )
        for own, reply in zip(names, replies, strict=True):
            if not reply.says(own) and (other := named_in(reply, names)):
                return reply.cannot_tell(f"asked about {own}, it says `{min(other)}` even when it is alone")
        if sum(reply.says(own) for own, reply in zip(names, replies, strict=True)) < len(names) / 2:
            return replies[0].cannot_tell("the model does not repeat the names that it is given")
        return RIGHT
