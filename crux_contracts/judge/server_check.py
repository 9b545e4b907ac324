"""A check that is one function: it talks to a server, and says whether the replies are right."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from crux_contracts.judge.client import Client, Settled
from crux_contracts.model.check import Attempt, Call, Case, Check, Server, Target
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.model.request import Request
from crux_contracts.outcome import RIGHT, Outcome, unmeasured


class ServerCheck(Check):
    """One cell for each host and model. Write `run` and `counterexamples`.

    `measure` calls `run` on the live server, and stores each request with its raw response. The gate calls it
    again on what was stored. So what it sends must depend only on its options and on the replies so far.
    """

    @abstractmethod
    def run(self, client: Client) -> Outcome: ...

    def cases(self, target: Target) -> Iterable[Case]:
        yield Case(target.request())

    def drive(self, request: Request, server: Server) -> Observation:
        client = Client(server.send)
        with suppress(Settled):
            self.run(client)
        return Observation(status=0, exchanges=[reply.exchange for reply in client.replies])

    def judge(self, attempt: Attempt) -> Outcome:
        if not (stored := attempt.seen.exchanges):
            return unmeasured("its adapter cannot run this check")
        return settled(lambda: self.run(Client(_Replay(stored))))


def settled(step: Callable[[], Outcome]) -> Outcome:
    """The step's outcome, also where a response settled it early."""
    try:
        return step()
    except Settled as early:
        return early.outcome


def all_of(*steps: Callable[[], Outcome]) -> Outcome:
    """Right if every step is. One that is refused or cannot tell does not hide a later failure."""
    doubt = None
    for step in steps:
        outcome = settled(step)
        if outcome.measured and not outcome.correct:
            return outcome
        doubt = doubt or (None if outcome.correct else outcome)
    return doubt or RIGHT


class _Replay:
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = iter(exchanges)

    def __call__(self, calls: Sequence[Call]) -> list[Exchange]:
        stored = [exchange for _, exchange in zip(calls, self._exchanges, strict=False)]
        if [exchange.call for exchange in stored] != [call.digest() for call in calls]:
            raise Settled(unmeasured("its receipt does not hold the requests that the check now makes"))
        return stored
