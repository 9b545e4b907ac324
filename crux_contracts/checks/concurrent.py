from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import Field

from crux_contracts.checks.shared import (
    PET_NAMES,
    PET_QUESTIONS,
    REPLY_TOKENS,
    dog_question,
    flaw_of,
    own_replies,
    with_anothers_reply,
)
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    Client,
    Observation,
    Outcome,
    Request,
    Server,
    ServerCheck,
    Target,
    all_of,
    edited,
    quoted,
)
from crux_contracts.system.threads import in_threads

_NAMES = (*PET_NAMES, "Ginger", "Peanut", "Shadow", "Daisy", "Rocky", "Charlie", "Molly", "Oscar")


class Concurrent(ServerCheck):
    """Requests that arrive at once each get their own reply.

    Each asks for the name of another dog, so a reply that reaches the wrong client shows. By default four are
    streamed. With `requests`, that many are sent whole and then streamed, and a model that misses a name when
    it is asked alone is not held against the server.
    """

    cost = 400
    recommended = {"requests": 8}
    fails_by_stalling = True

    requests: Annotated[int, Field(ge=2, le=len(_NAMES))] | None = None

    def cases(self, target: Target) -> Iterable[Case]:
        if self.requests:
            return target.cases(clients=self.requests)
        first, *others = PET_QUESTIONS
        return [Case(target.request(messages=first, others=others, stream=True, max_tokens=REPLY_TOKENS))]

    def run(self, client: Client) -> Outcome:
        names = _NAMES[: self.requests]
        client.chat("Say hello.", 4)  # alone first, to learn the server's speed and whether the model thinks
        return all_of(lambda: _each_its_own(client, names, None), lambda: _each_its_own(client, names, True))

    def drive(self, request: Request, server: Server) -> Observation:
        if self.requests:
            return super().drive(request, server)
        return Observation.joining(in_threads(server.ask, [request.messages, *request.others]))

    def judge(self, attempt: Attempt) -> Outcome:
        return super().judge(attempt) if self.requests else own_replies(attempt.seen, len(PET_QUESTIONS))

    def weaker_than(self, old: "Concurrent") -> bool:
        return (self.requests or len(PET_QUESTIONS)) < (old.requests or len(PET_QUESTIONS))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return (
            {"reply-of-another": edited(good, text=_NAMES[1])} if self.requests else with_anothers_reply(good)
        )


def _each_its_own(client: Client, names: tuple[str, ...], stream: bool | None) -> Outcome:
    replies = client.together([dog_question(name) for name in names], 24, stream=stream)
    held = [[name for name in names if name.lower() in reply.text.lower()] for reply in replies]
    for own, reply, found in zip(names, replies, held, strict=True):
        if foreign := [name for name in found if name != own]:
            return reply.wrong(
                f"the reply about {own} holds `{foreign[0]}`, which is from another client's request"
            )
    for own, reply in zip(names, replies, strict=True):
        if flaw := flaw_of(reply):
            return reply.wrong(f"with {len(names)} requests at once, {flaw}")
        if not reply.says(own) and client.chat(dog_question(own), 24).says(own):
            return reply.wrong(
                f"beside other requests it answered {quoted(reply.text)}, and alone it says `{own}`"
            )
    if sum(map(bool, held)) < len(names) / 2:
        return replies[0].cannot_tell("the model does not repeat the names that it is given")
    return RIGHT
