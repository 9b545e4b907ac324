"""A check's chat requests as runs of a command line, through the flags that the project declares."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from crux_contracts.engines.arguments import with_flags
from crux_contracts.engines.cut_off import with_finish
from crux_contracts.engines.protocol import Bench, Engine, Unavailable
from crux_contracts.engines.serving import drive
from crux_contracts.model.check import Call, Failed
from crux_contracts.model.observation import Device, Exchange, Observation
from crux_contracts.model.request import Message, Request


def drive_command_line(engine: Engine, request: Request, bench: Bench) -> Observation:
    program = _CommandLine(engine, request, bench)
    try:
        return drive(request, program).but(device=program.device)
    except Failed as failure:
        return failure.seen


class _CommandLine:
    """A `Server` whose every reply is one run. The reply is stored as a chat response, so one judge reads
    both.
    """

    def __init__(self, engine: Engine, request: Request, bench: Bench) -> None:
        self.device: Device | None = None
        self.memo: dict[str, Any] = {}
        self._engine = engine
        self._request = request
        self._bench = bench
        self._deadline = time.monotonic() + bench.timeout_s

    def send(self, calls: Sequence[Call]) -> list[Exchange]:
        return [self._run(call) for call in calls]

    def ask(self, messages: Sequence[Message], *, is_timed: bool = False, **_: Any) -> Observation:
        """One whole run at temperature 0, however it ends. It has no `finish` only if it had no limit."""
        *before, asked = messages
        values: dict[str, Any] = {"temperature": 0}
        if before and "system" in self._request.flags:
            values["system"], before = before[0].content, []

        def run(limit: int | None) -> Observation:
            return self._observe(
                [*before, asked], values | {"max_tokens": limit}, max_tokens=limit, is_timed=is_timed
            )

        budget = self._request.max_tokens
        seen = run(budget)
        # Only a plain program has its whole command line in the arguments, and no limit without the flag.
        if is_timed or not budget or (self._request.arguments and "max_tokens" not in self._request.flags):
            return seen
        seen = with_finish(seen, budget, [asked.content], run)
        return seen.but(finish=seen.finish or "length")

    def _run(self, call: Call) -> Exchange:
        if not isinstance(call.body, Mapping) or "messages" not in call.body:
            self._only_a_server()
        *before, asked = call.body["messages"]
        values = {**call.body, "system": before[0]["content"] if before else None}
        seen = self._observe([Message(role="user", content=asked["content"])], values)
        if not seen.ended_well:
            raise Failed(seen)
        return Exchange(
            call=call.digest(),
            path=call.path,
            command=seen.command,
            sent=[json.dumps(call.body, ensure_ascii=False)],
            status=200,
            body=json.dumps({"choices": [{"message": {"content": seen.text or ""}}]}, ensure_ascii=False),
            seconds=seen.seconds or 0,
        )

    def _observe(self, messages: Sequence[Message], values: Mapping[str, Any], **fields: Any) -> Observation:
        own, flags = self._request.arguments, self._request.flags
        # A check's value must win, and with most parsers the last does.
        arguments = with_flags(own, flags, values, even_if_set=True)
        request = self._request.but(
            exercise=None, samples={}, flags={}, messages=list(messages), arguments=arguments, **fields
        )
        started = time.monotonic()
        seen = self._engine.observe(request, replace(self._bench, timeout_s=max(self._deadline - started, 0)))
        if self.device is None or self.device.lane == request.lane:  # One run on another device is kept.
            self.device = seen.device
        return seen.but(seconds=round(time.monotonic() - started, 4))

    def _only_a_server(self, *_: object, **__: object) -> NoReturn:
        raise Unavailable("a command line takes only chat requests")

    call = _only_a_server
