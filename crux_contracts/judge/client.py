"""The client that checks talk to, through any API. It does the same on a live server and on a receipt."""

import secrets
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from crux_contracts.apis.api import FEATURES
from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import CHAT, COMPLETIONS, api_named
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.learning import LIMITS, Learner
from crux_contracts.judge.quirks import (
    THINKING_TOKENS,
    ServerQuirks,
)
from crux_contracts.judge.run_errors import ABOUT_THE_CLIENT
from crux_contracts.judge.simpler import only_required, simpler_requests
from crux_contracts.model.check import Call
from crux_contracts.model.observation import Exchange
from crux_contracts.outcome import Outcome, Settled, no_answer, unmeasured

Messages = str | Sequence[Mapping[str, Any]]
"""One user message, or a list of messages as the chat API takes them."""
Send = Callable[[Sequence[Call]], list[Exchange]]

WITH_LOGPROBS: Json = {"logprobs": True, "top_logprobs": 5}

_BREAKS = {
    "hung": "the server hung: no reply came in {seconds:.0f} s",
    "dropped": "the server closed the connection before its reply was complete",
    "unreachable": "the server no longer takes connections",
    "flooded": "the reply is longer than the output limit",
}


class Client:
    """`chat`, `complete` and `together` return only replies that are whole and have the status 200.

    Anything else settles the case. A 5xx, a hang or a broken response is RED. A 4xx means that the server
    refuses a parameter, if the request succeeds without it. It is RED if not, or if that is `stream` or
    `stop`. 401, 403 and 429 are unmeasured, and so is a reply that our limit cut off while the model thought.
    """

    def __init__(
        self,
        send: Send,
        known: dict[str, ServerQuirks] | None = None,
        api: str = CHAT,
        *,
        is_command_line: bool = False,
        thinking_tokens: int = THINKING_TOKENS,
    ) -> None:
        self.api = api_named(api)
        self.is_command_line = is_command_line
        self.replies: list[Reply] = []
        self._send = send
        self._name = api
        self._known = {} if known is None else known
        # With a cycle, each case's replies would wait for the collector, which the gate all but turns off.
        self._learner = Learner(weakref.proxy(self), self._known, api, thinking_tokens)
        self._refused: set[str] = set()
        self.kept: Json = {}
        """What the receipt keeps beside the exchanges, and a replay starts with."""

    def nonce(self) -> int:
        """Drawn anew each time that the case is measured, for prompts that no server may have seen."""
        return int(self.kept.setdefault("nonce", secrets.randbits(48)))

    @property
    def context(self) -> int | None:
        """The size of the server's context, if its settings state one."""
        return self._known.get(CHAT, ServerQuirks()).context

    def through(self, api: str) -> "Client":
        """A client of another API of the same server. Their replies are numbered together."""
        if api == self._name:
            return self
        other = Client(self._send, self._known, api, thinking_tokens=self._learner.thinking_tokens)
        other.replies = self.replies
        return other

    def letting_it_think(self) -> "Client":
        """A client that leaves thinking on and makes room for it. The others learn nothing from it."""
        room = self._learner.quirks.thinking_tokens or self._learner.thinking_tokens
        own = {self._name: ServerQuirks(self._learner.quirks.limit, None, room, thinks_untagged=False)}
        other = Client(self._send, own, self._name)
        other.replies = self.replies
        return other

    def chat(self, messages: Messages, room: int = 32, *, after: str | None = None, **options: Any) -> Reply:
        """At temperature 0, unless a parameter says otherwise. A parameter that is None is left out.

        `room` is the token budget for the answer. If the model thinks, thinking is turned off or, failing
        that, given room of its own. To test an exact budget, give `max_tokens`. With `leave_after`, a stream
        is left after that many pieces. `after` says what came before, for the message if the server fails.
        """
        try:
            return self.accepted(self.try_chat(messages, room, **options))
        except Settled as early:
            why = f"after {after}, {early.outcome.why}" if after else early.outcome.why
            raise Settled(early.outcome._replace(why=why)) from None

    def try_chat(
        self,
        messages: Messages,
        room: int = 32,
        *,
        leave_after: int | None = None,
        may_be_slow: bool = False,
        **parameters: Any,
    ) -> Reply:
        """As `chat`, but the reply may have any status."""

        def ask() -> list[Reply]:
            return [self.ask(self.request(messages, room, **parameters), leave_after, may_be_slow)]

        return (ask() if self.is_command_line else self._learner.with_room(ask, parameters))[0]

    def chat_if_taken(self, messages: Messages, room: int = 32, **parameters: Any) -> Reply:
        """For `parameters` that are not under test: a server that refuses them is asked without."""
        wanted = {name: value for name, value in parameters.items() if name not in self._refused}
        try:
            return self.chat(messages, room, **({} if self.is_command_line else wanted))
        except Settled as early:
            if early.outcome.obstacle != "refused":
                raise
        self._refused.update(wanted)
        return self.chat(messages, room)

    def chat_with_logprobs(self, messages: Messages, room: int = 32, **parameters: Any) -> Reply:
        """For `agree`, which tells a near tie from a real difference by them, where the API has them."""
        wanted = WITH_LOGPROBS if "logprobs" in self.api.features else {}
        return self.chat_if_taken(messages, room, **wanted, **parameters)

    def complete(self, prompt: str, room: int = 32, **parameters: Any) -> Reply:
        """The completions API, which applies no chat template."""
        raw = self.through(COMPLETIONS)
        request = _without_none({"prompt": prompt, "temperature": 0, "max_tokens": room} | parameters)
        return raw.accepted(raw.ask(request))

    def together(self, conversations: Sequence[Messages], room: int = 32, **parameters: Any) -> list[Reply]:
        """Chat requests that are all sent at once."""

        def ask() -> list[Reply]:
            requests = [self.request(one, room, **parameters) for one in conversations]
            return self._exchange([self._call(one) for one in requests], requests)

        replies = self._learner.with_room(ask, parameters)
        for reply in replies:
            if reply.status != 200 or reply.unreadable or reply.exchange.broke:
                why = reply.unreadable or f"a valid request got {_told(reply)}"
                outcome = _broken(reply) or no_answer(why)
                if 400 <= (reply.status or 0) < 500 and not _broken(reply):
                    self.accepted(reply)
                _settle(reply, outcome._replace(why=f"with {len(replies)} requests at once, {outcome.why}"))
        return replies

    def request(self, messages: Messages, room: int = 32, **parameters: Any) -> Json:
        """What `chat` would give the API to encode."""
        quirks = self._learner.quirks
        listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        budget = {quirks.limit: parameters.pop("max_tokens", room + quirks.thinking_tokens)}
        return _without_none(
            {"messages": listed, "temperature": 0} | budget | self._learner.switch | parameters
        )

    def ask(self, request: Json, leave_after: int | None = None, may_be_slow: bool = False) -> Reply:
        """One request, encoded by the API and never repeated. Its reply is settled as that of `send` is."""
        return self._one(self._call(request, leave_after, may_be_slow), request)

    def at_once(self, requests: Sequence[Json]) -> list[Reply]:
        """As `ask`, for requests that are all sent at the same time."""
        replies = self._exchange([self._call(one) for one in requests], requests)
        for reply in replies:
            if outcome := _broken(reply):
                _settle(reply, outcome._replace(why=f"with {len(replies)} requests at once, {outcome.why}"))
        return replies

    def send(
        self,
        path: str,
        body: Json | str | None = None,
        *,
        leave_after: int | None = None,
        may_be_slow: bool = False,
        budget: int = 0,
    ) -> Reply:
        """Any request. Only a hang, a broken connection, 401, 403 and 429 settle the case.

        `budget` is the tokens to wait for, if the body does not say so as in the chat API.
        """
        return self._one(Call(path, body, leave_after, may_be_slow, _budget(body) or budget), {})

    def peek(self, path: str, body: Json | None = None) -> str:
        """The body from a route that the server need not have, or nothing."""
        [reply] = self._exchange([Call(path, body, may_be_slow=True)], [{}])
        return reply.exchange.body if reply.status == 200 else ""

    def accepted(self, reply: Reply) -> Reply:
        """The reply to a valid request, if it is a success."""
        if reply.status == 200:
            return _settle(reply, no_answer(reply.unreadable)) if reply.unreadable else reply
        is_client_error = 400 <= (reply.status or 0) < 500
        cause = self._cause(reply)
        if cause and is_client_error:
            why = f"the server refuses {cause} with {_told(reply)}"
            bare = only_required(reply.asked, cause, self._learner.switch)
            if bare and (bare == reply.asked or self.ask(bare).status != 200):
                _settle(reply, no_answer(f"{why}; no server may lack that")._replace(obstacle="refused"))
            _settle(reply, unmeasured(why, "refused"))
        why = f"a valid request {f'with {cause} ' if cause else ''}got {_told(reply)}"
        before = reply.exchange.answered_before
        if before and not (cause or is_client_error or self._answers_at_all()):
            why += f"; plain requests fail too, though it answered {before} before"
        return _settle(reply, no_answer(why))

    def _call(self, request: Json, leave_after: int | None = None, may_be_slow: bool = False) -> Call:
        lacking = request.keys() & FEATURES - self.api.features - {"messages", "reasoning"}
        if lacking and self._name not in (CHAT, COMPLETIONS):  # Servers add parameters of their own to those.
            raise ValueError(f"{self.api.title} has no `{min(lacking)}`; name it in the case's `needs`")
        return Call(self.api.path, self.api.encode(request), leave_after, may_be_slow, _budget(request))

    def _one(self, call: Call, asked: Json) -> Reply:
        [reply] = self._exchange([call], [asked])
        outcome = None if call.may_be_slow and reply.exchange.broke == "hung" else _broken(reply)
        return _settle(reply, outcome) if outcome else reply

    def _exchange(self, calls: Sequence[Call], asked: Sequence[Json]) -> list[Reply]:
        pairs = zip(self._send(calls), asked, strict=True)
        replies = [Reply(at, *pair) for at, pair in enumerate(pairs, len(self.replies))]
        self.replies += replies
        return replies

    def _cause(self, reply: Reply) -> str | None:
        """What the request succeeds without, in words."""
        if reply.status in (404, 405) and self._name != CHAT and not self._answers_at_all():
            return f"`{self.api.path}`" if self.through(CHAT)._answers_at_all() else None
        for request, left_out in simpler_requests(
            reply.asked, self._learner.quirks.limit, self._learner.switch
        ):
            if self.ask(request).status == 200:
                return left_out
        return None

    def _answers_at_all(self) -> bool:
        return self.try_chat("Hello.", max_tokens=1).status == 200


def _broken(reply: Reply) -> Outcome | None:
    exchange = reply.exchange
    if exchange.broke in _BREAKS:
        return no_answer(_BREAKS[exchange.broke].format(seconds=exchange.seconds))
    if reply.status in ABOUT_THE_CLIENT or exchange.is_busy:
        return unmeasured(f"the server turned us away with {_told(reply)}", "set-up")
    return None


def _budget(request: object) -> int:
    if not isinstance(request, Mapping):
        return 0
    limit, choices = request.get(LIMITS[0]) or request.get(LIMITS[1]), request.get("n")
    return (limit if type(limit) is int else 0) * (choices if type(choices) is int else 1)


def _without_none(request: Json) -> Json:
    return {name: value for name, value in request.items() if value is not None}


def _settle(reply: Reply, outcome: Outcome) -> NoReturn:
    raise Settled(outcome._replace(exchange=reply.number))


def _told(reply: Reply) -> str:
    return f"status {reply.status}: {reply.error}"
