from collections.abc import Iterable, Mapping

from crux_contracts.checks.shared import (
    PET_NAMES,
    PET_QUESTIONS,
    REPLY_TOKENS,
    Survival,
    counting,
    own_replies,
    with_anothers_reply,
)
from crux_contracts.model.request import conversation
from crux_contracts.plugin import (
    Attempt,
    Case,
    Client,
    Observation,
    Outcome,
    Positive,
    Request,
    Server,
    ServerCheck,
    Target,
    edited,
)

_STORY = conversation(f"Write a very long story about a dog called {PET_NAMES[1]}.")
_EVENTS_BEFORE_LEAVING = 3


class HangUp(ServerCheck):
    """After a client leaves in the middle of a stream, the next client gets its own reply.

    With `times`, that many clients leave one after another, which also shows a slot that is never given back.
    """

    cost = 5000  # late, since a server that fails it may answer nothing more
    recommended = {"times": 5}
    fails_by_stalling = True

    times: Positive | None = None

    def cases(self, target: Target) -> Iterable[Case]:
        if self.times:
            return target.cases()
        return [
            Case(
                target.request(
                    messages=PET_QUESTIONS[0], others=[_STORY], stream=True, max_tokens=REPLY_TOKENS
                )
            )
        ]

    def run(self, client: Client) -> Outcome:
        survival = Survival(client)
        for left in range(self.times or 1):
            after = "a client left in the middle of a stream" if left else None
            reply = client.chat(counting(), 48, stream=True, leave_after=_EVENTS_BEFORE_LEAVING, after=after)
            if reply.exchange.broke != "left":
                return reply.cannot_tell("the reply was over before the client could leave")
        return survival.after("a client left in the middle of a stream")

    def drive(self, request: Request, server: Server) -> Observation:
        if self.times:
            return super().drive(request, server)
        return server.abandon(request.others[0]) or Observation.joining([server.ask(request.messages)])

    def judge(self, attempt: Attempt) -> Outcome:
        return super().judge(attempt) if self.times else own_replies(attempt.seen, 1)

    def weaker_than(self, old: "HangUp") -> bool:
        return (self.times or 1) < (old.times or 1)

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        if not self.times:
            return with_anothers_reply(good)
        return {
            "hung-after-a-client-left": edited(
                good, lambda reply: reply.number == len(good.exchanges or ()) - 1, broke="hung"
            )
        }
