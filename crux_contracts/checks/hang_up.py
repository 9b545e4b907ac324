from collections.abc import Iterable, Mapping

from crux_contracts.checks.shared import (
    PET_NAMES,
    PET_QUESTIONS,
    REPLY_TOKENS,
    own_replies,
    with_anothers_reply,
)
from crux_contracts.model.request import conversation
from crux_contracts.plugin import Attempt, Case, Check, Observation, Outcome, Request, Server, Target

_STORY = conversation(f"Write a very long story about a dog called {PET_NAMES[1]}.")


class HangUp(Check):
    """After a client leaves in the middle of a stream, the next client gets its own reply."""

    fails_by_stalling = True

    def cases(self, target: Target) -> Iterable[Case]:
        yield Case(
            target.request(messages=PET_QUESTIONS[0], others=[_STORY], stream=True, max_tokens=REPLY_TOKENS)
        )

    def drive(self, request: Request, server: Server) -> Observation:
        return server.abandon(request.others[0]) or Observation.joining([server.ask(request.messages)])

    def judge(self, attempt: Attempt) -> Outcome:
        return own_replies(attempt.seen, 1)

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return with_anothers_reply(good)
