from collections.abc import Iterable, Mapping

from crux_contracts.checks.shared import (
    PET_QUESTIONS,
    REPLY_TOKENS,
    at_once,
    own_replies,
    with_anothers_reply,
)
from crux_contracts.plugin import Attempt, Case, Check, Observation, Outcome, Request, Server, Target


class Concurrent(Check):
    """Four streamed requests at once each get their own reply.

    Each asks for the name of another dog, so a reply that reaches the wrong client shows.
    """

    fails_by_stalling = True

    def cases(self, target: Target) -> Iterable[Case]:
        first, *others = PET_QUESTIONS
        yield Case(target.request(messages=first, others=others, stream=True, max_tokens=REPLY_TOKENS))

    def drive(self, request: Request, server: Server) -> Observation:
        return Observation.joining(at_once(server.ask, [request.messages, *request.others]))

    def judge(self, attempt: Attempt) -> Outcome:
        return own_replies(attempt.seen, len(PET_QUESTIONS))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return with_anothers_reply(good)
