"""What `serve` does with a ready server: one conversation, or whatever the request's check sends."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Any

from crux_contracts.engines.endpoint import Endpoint, Failed, Render, request_body, thinking_switch
from crux_contracts.engines.job import Job, as_history
from crux_contracts.engines.logprobs import TOP_LOGPROBS
from crux_contracts.engines.protocol import History, Unavailable
from crux_contracts.engines.replies import CHAT
from crux_contracts.entry_points import failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.model.check import Call, check_of
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.model.request import Message

_EVENTS_BEFORE_LEAVING = 3


def serve(endpoint: Endpoint, job: Job, route: str, model: str, render: Render, **extra: Any) -> Observation:
    """`render` makes the prompt of a raw route, and `extra` goes into the body of each plain request."""
    server, request = LiveServer(endpoint, job, route, model, render, extra), job.request
    if request.exercise is None:
        return job.converse(server.reply_to)
    if request.exercise == "drift":
        return _with_logprobs(server, [job.messages, *job.others])
    try:
        return Observation.model_validate(check_of(request).drive(request, server).model_dump())
    except (Failed, Unavailable):
        raise
    except CannotJudge as error:
        raise Unavailable(error.message) from error
    except (Exception, SystemExit) as error:
        raise Unavailable(failure_of(request.exercise, error)) from error


class LiveServer:
    """The `Server` that a check drives."""

    def __init__(
        self, endpoint: Endpoint, job: Job, route: str, model: str, render: Render, extra: Mapping[str, Any]
    ) -> None:
        self._endpoint = endpoint
        self._job = job
        self._route = route
        self._model = model
        self._render = render
        self._extra = extra

    def reply_to(self, history: History, **parameters: Any) -> Observation:
        return self._endpoint.generate(self._job, self._route, self._body(history) | parameters)

    def ask(self, messages: Sequence[Message], **parameters: Any) -> Observation:
        return self.reply_to(as_history(messages), **parameters)

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> Observation:
        named = None if body is None else {"model": self._model, **body}
        response = self._endpoint.exchange(path, named, self._job.remaining_s)
        command = ["GET" if body is None else "POST", path]
        return response.broken or Observation(status=0, command=command, stdout=response.text)

    def abandon(self, messages: Sequence[Message]) -> Observation | None:
        body, left = self._body(as_history(messages)), _EVENTS_BEFORE_LEAVING
        response = self._endpoint.exchange(self._route, body, self._job.remaining_s, leave_after=left)
        if response.broken is None and not response.was_left:
            raise Unavailable("the reply was over before the client could hang up")
        return response.broken

    def send(self, calls: Sequence[Call]) -> list[Exchange]:
        all_ready = Barrier(len(calls))

        def send_with_the_rest(call: Call) -> Exchange:
            all_ready.wait()
            return self._exchange(call)

        if len(calls) == 1:
            return [self._exchange(calls[0])]
        with ThreadPoolExecutor(len(calls)) as clients:
            return list(clients.map(send_with_the_rest, calls))

    def _exchange(self, call: Call) -> Exchange:
        sent = call.body
        if isinstance(sent, Mapping):
            sent = json.dumps({"model": self._model, **self._switches(call), **sent}, ensure_ascii=False)
        answered = self._endpoint.answered
        response = self._endpoint.exchange(
            call.path, sent, self._job.remaining_s, leave_after=call.leave_after
        )
        if response.broke == "hung":
            raise Failed(Observation(exceeded="time"))
        return response.stored(call, sent, answered)

    def _switches(self, call: Call) -> dict[str, Any]:
        """Only thinking is set for a check. The server's own defaults are what it tests."""
        effort = {name: value for name, value in self._extra.items() if name == "reasoning_effort"}
        return thinking_switch(self._job) | effort if call.path == CHAT else {}

    def _body(self, history: History) -> dict[str, Any]:
        return request_body(self._job, self._route, self._model, history, self._render) | dict(self._extra)


def _with_logprobs(server: LiveServer, conversations: Sequence[History]) -> Observation:
    replies = []
    for history in conversations:
        replies.append(server.reply_to(history, logprobs=True, top_logprobs=TOP_LOGPROBS))
        if replies[-1].fault or replies[-1].exceeded:
            break
    return Observation.joining(replies)
