"""The client that a `ServerCheck` talks to. It behaves the same on a live server and on a stored receipt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from crux_contracts.judge.http_reply import Json, Reply, read_reply
from crux_contracts.judge.run_errors import ABOUT_THE_CLIENT
from crux_contracts.judge.simpler import only_required, simpler_requests
from crux_contracts.model.check import Call
from crux_contracts.model.observation import Exchange
from crux_contracts.outcome import Outcome, no_answer, unmeasured

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"

Messages = str | Sequence[Mapping[str, Any]]
"""One user message, or a list of messages as the API takes them."""

_THINKING_TOKENS, _FEWEST_THINKING_TOKENS = 4096, 512
_THINKING_SWITCHES = ({"chat_template_kwargs": {"enable_thinking": False}}, {"reasoning_effort": "none"})
_BREAKS = {
    "hung": "the server hung: no reply came in {seconds:.0f} s",
    "dropped": "the server closed the connection before its reply was complete",
    "unreachable": "the server no longer takes connections",
    "flooded": "the reply is longer than the output limit",
}


class Settled(Exception):
    """A response has already decided the check, so the rest of it does not run."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.why)
        self.outcome = outcome


@dataclass
class Habits:
    """What a client has learnt: the name of the token limit, and how to stop or make room for thinking."""

    limit: str = "max_tokens"
    switch: Json = field(default_factory=dict)
    thinking_tokens: int = 0


class Client:
    """`chat`, `complete` and `together` return only replies that are whole and have the status 200.

    Anything else settles the check. A 5xx, a hang or a broken response is RED. A 4xx means that the server
    refuses a parameter, if the request succeeds without it. It is RED if not, or if that is `stream` or
    `stop`. 401, 403 and 429 are unmeasured.
    """

    def __init__(
        self,
        send: Callable[[Sequence[Call]], list[Exchange]],
        *,
        is_command_line: bool = False,
        habits: Habits | None = None,
    ) -> None:
        self.is_command_line = is_command_line
        self.replies: list[Reply] = []
        self._send = send
        self.habits = habits or Habits()
        self._refused: set[str] = set()

    def chat(
        self,
        messages: Messages,
        room: int = 32,
        *,
        leave_after: int | None = None,
        after: str | None = None,
        **parameters: Any,
    ) -> Reply:
        """At temperature 0, unless `parameters` say otherwise. A parameter that is None is left out.

        `room` is the token budget for the answer. If the model thinks, thinking is turned off or, failing
        that, given room of its own. To test an exact budget, give `max_tokens`. With `leave_after`, a stream
        is left after that many events. `after` says what came before, for the message if the server fails.
        """
        try:
            reply = self.send(CHAT, self.body(messages, room, **parameters), leave_after=leave_after)
            while self.habits.thinking_tokens > _FEWEST_THINKING_TOKENS and _is_over_the_context(reply):
                self.habits.thinking_tokens //= 2
                reply = self.send(CHAT, self.body(messages, room, **parameters), leave_after=leave_after)
            reply = self.accepted(reply)
        except Settled as early:
            why = f"after {after}, {early.outcome.why}" if after else early.outcome.why
            raise Settled(early.outcome._replace(why=why)) from None
        is_exact = parameters.keys() & {"max_tokens", "max_completion_tokens"}
        if _ends_in_thought(reply) and not (is_exact or self.habits.switch or self.habits.thinking_tokens):
            self._stop_thinking()
            return self.chat(messages, room, leave_after=leave_after, after=after, **parameters)
        return reply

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

    def chat_with_logprobs(self, messages: Messages, room: int = 32) -> Reply:
        """For `agree`, which tells a near tie from a real difference by them."""
        return self.chat_if_taken(messages, room, logprobs=True, top_logprobs=5)

    def complete(self, prompt: str, room: int = 32, **parameters: Any) -> Reply:
        """The raw route, which applies no chat template."""
        body = {"prompt": prompt, "temperature": 0, "max_tokens": room} | parameters
        return self.accepted(self.send(COMPLETIONS, _without_none(body)))

    def together(self, conversations: Sequence[Messages], room: int = 32, **parameters: Any) -> list[Reply]:
        """Chat requests that are all sent at once."""
        replies = self._exchange([Call(CHAT, self.body(one, room, **parameters)) for one in conversations])
        for reply in replies:
            if reply.status != 200 or reply.unreadable or reply.exchange.broke:
                outcome = _broken(reply) or no_answer(
                    reply.unreadable or f"a valid request got {_told(reply)}"
                )
                if 400 <= (reply.status or 0) < 500 and not _broken(reply):
                    self.accepted(reply)
                _settle(reply, outcome._replace(why=f"with {len(replies)} requests at once, {outcome.why}"))
        return replies

    def send(
        self,
        path: str,
        body: Json | str | None = None,
        *,
        leave_after: int | None = None,
        may_be_slow: bool = False,
    ) -> Reply:
        """Any request. Only a hang, a broken connection, 401, 403 and 429 settle the check."""
        [reply] = self._exchange([Call(path, body, leave_after, may_be_slow)])
        outcome = None if may_be_slow and reply.exchange.broke == "hung" else _broken(reply)
        return _settle(reply, outcome) if outcome else reply

    def peek(self, path: str, body: Json | None = None) -> str:
        """The body from a route that the server need not have, or nothing."""
        [reply] = self._exchange([Call(path, body, may_be_slow=True)])
        return reply.exchange.body if reply.status == 200 else ""

    def body(self, messages: Messages, room: int = 32, **parameters: Any) -> Json:
        """What `chat` would send. The model's name is added on the way."""
        listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        budget = {self.habits.limit: parameters.pop("max_tokens", room + self.habits.thinking_tokens)}
        body = {"messages": listed, "temperature": 0} | budget | self.habits.switch | parameters
        return _without_none(body)

    def _exchange(self, calls: Sequence[Call]) -> list[Reply]:
        replies = [read_reply(at, one) for at, one in enumerate(self._send(calls), len(self.replies))]
        self.replies += replies
        return replies

    def accepted(self, reply: Reply) -> Reply:
        """The reply to a valid request, if it is a success."""
        if reply.status == 200:
            return _settle(reply, no_answer(reply.unreadable)) if reply.unreadable else reply
        is_client_error = 400 <= (reply.status or 0) < 500
        if is_client_error and (retried := self._with_newer_limit(reply)):
            return self.accepted(retried)
        cause = self._cause(reply)
        if cause and is_client_error:
            why = f"the server refuses {cause} with {_told(reply)}"
            bare = only_required(_as_asked(reply), cause)
            if bare and (bare == _as_asked(reply) or self.send(CHAT, bare).status != 200):
                _settle(reply, no_answer(f"{why}; no server may lack that")._replace(obstacle="refused"))
            _settle(reply, unmeasured(why, "refused"))
        why = f"a valid request {f'with {cause} ' if cause else ''}got {_told(reply)}"
        before = reply.exchange.answered_before
        if before and not (cause or is_client_error or self._answers_at_all()):
            why += f"; plain requests fail too, though it answered {before} before"
        return _settle(reply, no_answer(why))

    def _cause(self, reply: Reply) -> str | None:
        """What the request succeeds without, in words."""
        path = reply.exchange.path
        limit = self.habits.limit if path == CHAT else "max_tokens"
        for body, left_out in simpler_requests(_as_asked(reply), limit, self.habits.switch):
            if self.send(path, body).status == 200:
                return left_out
        return f"`{path}`" if path != CHAT and self._answers_at_all() else None

    def _answers_at_all(self) -> bool:
        reply = self.send(CHAT, self.body("Hello.", max_tokens=1))
        return (self._with_newer_limit(reply) or reply).status == 200

    def _with_newer_limit(self, reply: Reply) -> Reply | None:
        """OpenAI has deprecated `max_tokens`, and a server may insist on its successor."""
        body = _as_asked(reply)
        if reply.status == 200 or "max_completion_tokens" not in reply.error:
            return None
        if reply.exchange.path != CHAT or "max_tokens" not in body:
            return None
        body["max_completion_tokens"] = body.pop("max_tokens")
        retried = self.send(CHAT, body)
        if retried.error == reply.error:  # It only listed the names that it knows.
            return None
        self.habits.limit = "max_completion_tokens"
        return retried

    def _stop_thinking(self) -> None:
        for switch in _THINKING_SWITCHES:
            reply = self.send(CHAT, self.body("Say hello.", 8, **switch))
            if reply.choices and not _ends_in_thought(reply):
                self.habits.switch = dict(switch)
                return
        self.habits.thinking_tokens = _THINKING_TOKENS


def _broken(reply: Reply) -> Outcome | None:
    exchange = reply.exchange
    if exchange.broke in _BREAKS:
        return no_answer(_BREAKS[exchange.broke].format(seconds=exchange.seconds))
    if reply.status in ABOUT_THE_CLIENT or exchange.is_busy:
        return unmeasured(f"the server turned us away with {_told(reply)}", "set-up")
    return None


def _without_none(body: Json) -> Json:
    return {name: value for name, value in body.items() if value is not None}


def _settle(reply: Reply, outcome: Outcome) -> NoReturn:
    raise Settled(outcome._replace(exchange=reply.number))


def _told(reply: Reply) -> str:
    return f"status {reply.status}: {reply.error}"


def _ends_in_thought(reply: Reply) -> bool:
    return reply.finish == "length" and bool(reply.generated.strip()) and not reply.text.strip()


def _is_over_the_context(reply: Reply) -> bool:
    """vLLM and others refuse a budget that would not fit beside the prompt."""
    return reply.status in (400, 422) and "token" in reply.error.lower()


def _as_asked(reply: Reply) -> Json:
    return {name: value for name, value in reply.sent.items() if name != "model"}
