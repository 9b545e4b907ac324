"""What `serve` does with a ready server: one conversation, or whatever the request's check sends."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from crux_contracts.apis.chat import Chat
from crux_contracts.apis.registry import CHAT as CHAT_API
from crux_contracts.apis.registry import api_at
from crux_contracts.engines.endpoint import Endpoint, Response
from crux_contracts.engines.job import Job, as_history
from crux_contracts.engines.logprobs import TOP_LOGPROBS
from crux_contracts.engines.patience import Size
from crux_contracts.engines.protocol import History, Unavailable
from crux_contracts.engines.routes import CHAT, Render, decoded, request_body, thinking_switch
from crux_contracts.entry_points import failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.quirks import ServerQuirks, known_quirks
from crux_contracts.model.check import ECHO, START, Call, Failed, Server, check_of
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.model.request import Message, Request
from crux_contracts.system.threads import in_threads

GONE = "the server stopped answering in an earlier check"
SHORT_REQUEST = {"messages": [{"role": "user", "content": "Hi."}], "max_tokens": 1}

_SLOW_CALL_S = 30
MOST_ERRORS = 8


def serve(endpoint: Endpoint, job: Job, route: str, model: str, render: Render, **extra: Any) -> Observation:
    """`render` makes the prompt of a raw route, and `extra` goes into the body of each plain request."""
    server, request = LiveServer(endpoint, job, route, model, render, extra), job.request
    if request.exercise is None:
        seen = job.converse(server.reply_to)
        return seen.but(found={"page": _page(endpoint, job, model)}) if request.page else seen
    if request.exercise == "drift":
        return _with_logprobs(server, [job.messages, *job.others])
    if endpoint.access.throttle and not check_of(request).is_gentle_in(request):
        raise Unavailable("it is not safe on a server in use, so it was not sent")
    seen = drive(request, server)
    server.look_for_a_breakdown(seen)
    return seen


def _page(endpoint: Endpoint, job: Job, model: str) -> str:
    """The status, headers and body of a route. That of an API gets a short request."""
    path = job.request.page or ""
    body = {"model": model, **api.encode(SHORT_REQUEST)} if (api := api_at(path)) else None
    response = endpoint.exchange(path, body, job.remaining_s)
    if response.broke and response.broken:
        raise Failed(response.broken)
    headers = (f"{name}: {value}" for name, value in response.headers.items())
    return "\n".join([f"HTTP {response.status}", *headers, "", response.text])


def drive(request: Request, server: Server) -> Observation:
    """Lets the request's check talk to the server. Raises `Failed` and `Unavailable`."""
    try:
        seen = check_of(request).drive(request, server)
        return Observation.model_validate(seen.model_dump(exclude={"found"}) | {"found": seen.found})
    except (Failed, Unavailable):
        raise
    except CannotJudge as error:
        raise Unavailable(error.message) from error
    except (Exception, SystemExit) as error:
        raise Unavailable(failure_of(request.exercise or "", error)) from error


class LiveServer:
    """The `Server` that a check drives."""

    def __init__(
        self, endpoint: Endpoint, job: Job, route: str, model: str, render: Render, extra: Mapping[str, Any]
    ) -> None:
        self.memo = endpoint.memos.setdefault(model, {START: endpoint.start, ECHO: job.bench.echo})
        if context := endpoint.access.context:
            known_quirks(self).setdefault(CHAT_API, ServerQuirks(context=context))
        self._endpoint = endpoint
        self._job = job
        self._route = route
        self._model = model
        self._render = render
        self._extra = extra
        self._has_sent = False
        self._left = 0
        self._may_ask_again = True
        self._in_flight: list[Call] = []

    def reply_to(self, history: History, **parameters: Any) -> Observation:
        return self._endpoint.generate(self._job, self._route, self._body(history) | parameters)

    def ask(self, messages: Sequence[Message], **parameters: Any) -> Observation:
        return self.reply_to(as_history(messages), **parameters)

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> Observation:
        named = None if body is None else {"model": self._model, **body}
        response = self._endpoint.patiently(path, named, self._job.remaining_s)
        command = ["GET" if body is None else "POST", path]
        return response.broken or Observation(status=0, command=command, stdout=response.text)

    def send(self, calls: Sequence[Call]) -> list[Exchange]:
        self._require_life()
        self._may_ask_again &= len(calls) == 1
        bodies = [self._encoded(call) for call in calls]
        characters = sum(len(body or "") for body in bodies)
        size = Size(characters, sum(call.budget for call in calls) + self._left)
        wait_s = self._wait_s(size, calls[0])
        # A server may go on with a reply that nobody waits for.
        self._left += sum(call.budget for call in calls if call.leave_after)
        if len(calls) == 1:
            return [self._exchange(calls[0], bodies[0], wait_s, is_alone=True)]
        pairs = list(zip(calls, bodies, strict=True))
        return in_threads(lambda pair: self._exchange(*pair, wait_s, is_alone=False), pairs)

    def look_for_a_breakdown(self, seen: Observation) -> None:
        """A server of ours that fails everything is started again, or one bug would fail every later cell.

        Only a cell in which nothing succeeded counts, so a restart never hides the breakdown. On the echo
        model many errors are enough: each may keep its slot, and the next case would get the hang.
        """
        endpoint, sent = self._endpoint, [one for one in seen.exchanges or () if one.sent]
        if not (endpoint.start and sent):
            return
        if self._job.bench.echo and len(sent) > MOST_ERRORS and sum(map(_is_error, sent)) > MOST_ERRORS:
            endpoint.is_broken_down = True
        elif endpoint.answered and all(map(_is_error, sent)):
            with suppress(Unavailable):
                endpoint.is_broken_down = (self._probe(endpoint.patience.probe_s).status or 500) >= 500

    def _wait_s(self, size: Size, call: Call) -> float:
        """It is short only for a warm server, and while the cell may have its second try."""
        patience, bench = self._endpoint.patience, self._job.bench
        wait_s = patience.wait_s(*size, bench.timeout_s)
        if not (bench.echo and self._endpoint.answered):
            return wait_s
        return min(wait_s, patience.on_echo.wait_s(size, call, may_be_short=self._may_ask_again))

    def _require_life(self) -> None:
        """After a hang, one short request decides whether any later cell need wait."""
        patience = self._endpoint.patience
        if self._has_sent:
            return
        self._has_sent = True
        if patience.in_doubt and not patience.gone:
            patience.gone = not self._answers(patience.probe_s)
            patience.in_doubt = False
        if patience.gone:
            raise Unavailable(GONE)

    def _answers(self, wait_s: float) -> bool:
        return self._probe(wait_s).broke is None

    def _probe(self, wait_s: float) -> Response:
        """A route that the server lacks would answer at once, whatever state its model is in."""
        patience = self._endpoint.patience
        api = patience.api or Chat()
        response = self._endpoint.exchange(
            api.path, self._encoded(Call(api.path, api.encode(SHORT_REQUEST))), wait_s
        )
        if response.status == 200 and not response.broke:
            patience.note(response.seconds, 1)
        return response

    def _encoded(self, call: Call) -> str | None:
        if isinstance(call.body, Mapping):
            body = {"model": self._model, **self._switches(call), **call.body}
            return json.dumps(self._endpoint.access.with_extra(body), ensure_ascii=False)
        return call.body

    def _exchange(self, call: Call, body: str | None, wait_s: float, *, is_alone: bool) -> Exchange:
        patience, answered = self._endpoint.patience, self._endpoint.answered
        wait_s = min(wait_s, _SLOW_CALL_S) if call.may_be_slow else wait_s
        response = self._response(call, body, wait_s)
        # A server may only be slow, if the cell's time ran out early in the wait.
        if response.broke == "hung" and not self._job.remaining_s and response.last_try_s < wait_s / 2:
            patience.in_doubt = True
            raise Failed(Observation(exceeded="time"))
        has_hung = response.broke == "hung" and not call.may_be_slow
        if has_hung and patience.is_first_hang(call.body) and self._may_ask_again:
            response = self._second_try(call, body, response)
        patience.in_doubt |= response.broke in ("hung", "unreachable")
        exchange = response.stored(call, body, answered)
        if self._job.request.samples and self._job.request.stream:
            exchange = exchange.but(arrivals=_arrivals(call.path, response))
        if is_alone and response.status == 200 and not response.broke and call.budget:
            reply = Reply(0, exchange)
            generated = reply.completion_tokens or len(reply.generated.split())
            patience.note(response.last_try_s, generated)
            if self._job.bench.echo:
                patience.on_echo.note(call, Size(len(body or ""), generated), response.last_try_s)
            if idleness := self._endpoint.idleness:
                idleness.counts = not patience.on_echo.was_only_slow
        return exchange

    def _response(self, call: Call, body: str | None, wait_s: float) -> Response:
        patience = self._endpoint.patience
        self._in_flight.append(call)  # A check may send from threads of its own.
        if len(self._in_flight) > 1:
            self._may_ask_again = False
        response = self._endpoint.patiently(call.path, body, self._job.remaining_s, call.leave_after, wait_s)
        self._in_flight.remove(call)
        if response.broke == "left":
            self._may_ask_again = False
        if response.status == 200 or (response.broke == "hung" and patience.api is None):
            patience.api = api_at(call.path) or patience.api
        return response

    def _second_try(self, call: Call, body: str | None, hung: Response) -> Response:
        """A cell gets one, and none once a client has left or requests have run at once."""
        self._may_ask_again = False
        patience, started = self._endpoint.patience, time.monotonic()
        if not (probe_s := min(patience.probe_s, self._job.remaining_s)):
            return hung
        if not self._answers(probe_s):
            # A server of ours is started again, and may then answer.
            patience.gone = self._endpoint.start is None and probe_s == patience.probe_s
            return hung
        earlier_s = hung.seconds + time.monotonic() - started
        wait_s = self._wait_s(Size(len(body or ""), call.budget), call)
        response = self._response(call, body, wait_s)
        patience.on_echo.was_only_slow |= response.broke != "hung"
        return response.later_by(earlier_s)

    def _switches(self, call: Call) -> dict[str, Any]:
        """Only thinking is set for a check. The server's own defaults are what it tests."""
        effort = {name: value for name, value in self._extra.items() if name == "reasoning_effort"}
        return thinking_switch(self._job) | effort if call.path == CHAT else {}

    def _body(self, history: History) -> dict[str, Any]:
        return request_body(self._job, self._route, self._model, history, self._render) | dict(self._extra)


def _is_error(exchange: Exchange) -> bool:
    """A stream has sent its status 200 by the time that it fails."""
    failure = Reply(0, exchange).content.failure
    return (exchange.status or 0) >= 500 or bool(failure and failure.kind == "error")


def _arrivals(path: str, response: Response) -> list[float]:
    """A stream that says that it is replayed came all at once."""
    content = decoded(path, response.chunks, is_stream=True)
    return [round(at_s, 5) for at_s in content.arrivals[: 1 if content.is_replayed else None]]


def _with_logprobs(server: LiveServer, conversations: Sequence[History]) -> Observation:
    replies = []
    for history in conversations:
        replies.append(server.reply_to(history, logprobs=True, top_logprobs=TOP_LOGPROBS))
        if replies[-1].fault or replies[-1].exceeded:
            break
    return Observation.joining(replies)
