"""A check that is one function: it talks to a server, and says whether the replies are right."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.judge.baseline import against_baseline, weigh_misses
from crux_contracts.judge.client import Client, Settled
from crux_contracts.judge.http_reply import Reply
from crux_contracts.model.check import Attempt, Call, Case, Check, Server, Target
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.model.request import Request
from crux_contracts.outcome import HARMLESS, RIGHT, Outcome, unmeasured


class ServerCheck(Check):
    """One cell for each host and model. Write `run` and `counterexamples`.

    `measure` calls `run` on the live server, and stores each request with its raw response. The gate calls it
    again on what was stored. So what it sends must depend only on its options and on the replies so far.
    """

    needs = "server, or command line with the `flags` that it tests,"
    flags: ClassVar[tuple[str, ...] | None] = None
    """It also runs on a command line for which the project declares these flags."""
    recommended: ClassVar[Mapping[str, Any]] = {}
    """The options that `check` and `init` give it."""

    @abstractmethod
    def run(self, client: Client) -> Outcome: ...

    def cases(self, target: Target) -> Iterable[Case]:
        yield from target.cases()
        command = target.command_line
        if command and self.flags is not None and command.flags.keys() >= set(self.flags):
            yield Case(command, "run")

    def drive(self, request: Request, server: Server) -> Observation:
        client = Client(server.send, is_command_line=request.action == "run")
        self._settled(client)
        return Observation(status=0, exchanges=[reply.exchange for reply in client.replies])

    def judge(self, attempt: Attempt) -> Outcome:
        """The other engine, if there is one, is the baseline."""
        outcome, replies = self._replayed(attempt.request, attempt.seen)
        for name, seen in attempt.others.items():
            outcome = against_baseline(name, outcome, replies, *self._replayed(attempt.request, seen))
        return outcome

    def _replayed(self, request: Request, seen: Observation) -> tuple[Outcome, list[Reply]]:
        if not seen.exchanges:
            return unmeasured("its adapter cannot run this check"), []
        client = Client(_Replay(seen.exchanges), is_command_line=request.action == "run")
        return self._settled(client), client.replies

    def _settled(self, client: Client) -> Outcome:
        outcome = settled(lambda: self.run(client))
        if outcome.correct and not client.is_command_line:
            weigh_misses(client)
        return outcome


def settled(step: Callable[[], Outcome]) -> Outcome:
    """The step's outcome, also where a response settled it early."""
    try:
        return step()
    except Settled as early:
        return early.outcome


def all_of(*steps: Callable[[], Outcome]) -> Outcome:
    """Right if every step is. One that is refused or cannot tell does not hide a later failure."""
    doubts = []
    for step in steps:
        outcome = settled(step)
        if outcome.measured and not outcome.correct:
            return outcome
        doubts += [] if outcome.correct else [outcome]
    return min(doubts, key=lambda one: one.obstacle in HARMLESS, default=RIGHT)


class _Replay:
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = iter(exchanges)

    def __call__(self, calls: Sequence[Call]) -> list[Exchange]:
        stored = [exchange for _, exchange in zip(calls, self._exchanges, strict=False)]
        if len(stored) != len(calls) or not all(map(_is_of, stored, calls)):
            raise Settled(unmeasured("its receipt does not hold the requests that the check now makes"))
        return stored


def _is_of(exchange: Exchange, call: Call) -> bool:
    """A call may repeat text, such as the model's path, that the receipt holds only under another name."""
    if exchange.call == call.digest():
        return True
    sent, body = exchange.request_body or "", call.body
    if not isinstance(body, Mapping):
        return exchange.path == call.path and sent == body
    stored = loaded(sent)
    return exchange.path == call.path and stored == {"model": dig(stored, "model"), **body}
