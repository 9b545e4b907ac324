"""A response of the OpenAI API, whole or streamed, read from the exchange that a receipt stores."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from crux_contracts.documents.event_stream import DONE, read_events
from crux_contracts.documents.json_values import (
    as_count,
    as_text,
    dig,
    error_message,
    loaded,
    message_content,
)
from crux_contracts.judge.reply import quoted, without_thinking
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.outcome import Outcome, unmeasured, wrong

Json = dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """One of a reply's choices. In a stream, its pieces are joined. Tool calls and logprobs are as sent."""

    text: str = ""
    reasoning: str = ""
    finish: str | None = None
    tool_calls: Sequence[Json] = ()
    logprobs: Sequence[Json] | None = None


@dataclass(frozen=True)
class Reply:
    """`number` is its place among the cell's exchanges. `text` and the like are those of its first choice."""

    number: int
    exchange: Exchange
    choices: Mapping[int, Choice] = field(default_factory=dict)
    usage: Json | None = None
    events: Sequence[Json] = ()
    """The body or, of a stream, each event."""
    ended: bool = False
    """Whether a stream's last event is `[DONE]`."""
    unreadable: str | None = None
    sought: list[tuple[str, ...]] = field(default_factory=list, compare=False)
    """The right answers that the check has named."""

    @property
    def status(self) -> int | None:
        return self.exchange.status

    @property
    def first(self) -> Choice:
        return next(iter(self.choices.values()), Choice())

    @property
    def text(self) -> str:
        """Without thinking."""
        said, thought = without_thinking(self.first.text)
        return (said or "").lstrip() if thought else said or ""

    @property
    def generated(self) -> str:
        """All that the model wrote, thinking included."""
        return self.first.reasoning + self.first.text

    @property
    def finish(self) -> str | None:
        return self.first.finish

    @property
    def prompt_tokens(self) -> int | None:
        return as_count(dig(self.usage, "prompt_tokens"))

    @property
    def completion_tokens(self) -> int | None:
        return as_count(dig(self.usage, "completion_tokens"))

    @property
    def error(self) -> str:
        """The message of an error response."""
        return error_message(loaded(self.exchange.body) or self.exchange.body)

    @cached_property
    def sent(self) -> Json:
        body = loaded(self.exchange.request_body or "")
        return body if isinstance(body, dict) else {}

    def should_say(self, *answers: str) -> None:
        """A check may forgive a miss of these right answers. It is RED beside a baseline that has one."""
        self.sought.append(answers)

    def says(self, *answers: str) -> bool:
        """Whether it holds any of these right answers, in any letter case. It notes them too."""
        self.should_say(*answers)
        calls = (str(dig(call, "function", "arguments") or "") for call in self.first.tool_calls)
        said = "".join([self.text, *calls]).lower()
        return any(answer.lower() in said for answer in answers)

    def wrong(self, why: str) -> Outcome:
        """A failure that this reply shows."""
        return wrong(why)._replace(exchange=self.number)

    def cannot_tell(self, why: str) -> Outcome:
        """This reply shows neither that the engine is right nor that it is wrong."""
        return unmeasured(f"cannot tell: {why}", "cannot-tell")._replace(exchange=self.number)

    def not_applicable(self, why: str) -> Outcome:
        """The server has shown why the check does not apply, such as a template with no tools."""
        return unmeasured(f"does not apply: {why}", "not-applicable")._replace(exchange=self.number)


def read_reply(number: int, exchange: Exchange) -> Reply:
    reply = Reply(number, exchange)
    if exchange.status != 200:
        return reply
    if not reply.sent.get("stream"):
        return _joined(reply, [exchange.body])
    events = [(kind, data) for kind, data in read_events([exchange.body.encode()]) if data]
    if errors := [data for kind, data in events if kind == "error"]:
        return replace(reply, unreadable=f"the stream holds an error: {error_message(loaded(errors[0]))}")
    if not events and exchange.broke is None:
        return replace(reply, unreadable=f"a stream was asked for, and it sent {quoted(exchange.body)}")
    texts = [data for _, data in events if data.strip() != DONE]
    return replace(_joined(reply, texts), ended=bool(events) and events[-1][1].strip() == DONE)


def _joined(reply: Reply, texts: Sequence[str]) -> Reply:
    choices: dict[int, Choice] = {}
    events, usage = [], None
    for text in texts:
        event = loaded(text)
        if not isinstance(event, dict):
            return replace(reply, unreadable=f"the response is not a JSON object: {quoted(text)}")
        if event.get("error"):
            return replace(reply, unreadable=f"the status is 200, with an error: {error_message(event)}")
        events.append(event)
        usage = event["usage"] if isinstance(event.get("usage"), dict) else usage
        listed = event.get("choices")
        for piece in listed if isinstance(listed, list) else ():
            index = as_count(dig(piece, "index")) or 0
            if (extended := _extended(choices.get(index, Choice()), piece)) is None:
                return replace(reply, unreadable=f"a choice is malformed: {quoted(json.dumps(piece), 120)}")
            choices[index] = extended
    unreadable = None if choices else "the response has no `choices`"
    return replace(reply, choices=choices, usage=usage, events=events, unreadable=unreadable)


def _extended(choice: Choice, piece: object) -> Choice | None:
    part = dig(piece, "delta") or dig(piece, "message")
    text = message_content(part) or dig(piece, "text") or ""
    reasoning = dig(part, "reasoning_content") or dig(part, "reasoning") or ""
    calls, logprobs = dig(part, "tool_calls") or [], dig(piece, "logprobs", "content")
    lists = (calls, logprobs or [])
    is_sound = all(isinstance(one, list) and all(isinstance(item, dict) for item in one) for one in lists)
    if not (is_sound and isinstance(piece, dict) and isinstance(text, str) and isinstance(reasoning, str)):
        return None
    return Choice(
        choice.text + text,
        choice.reasoning + reasoning,
        as_text(piece.get("finish_reason")) or choice.finish,
        [*choice.tool_calls, *calls],
        choice.logprobs if logprobs is None else [*(choice.logprobs or ()), *logprobs],
    )


def edited(
    good: Observation, where: Callable[[Reply], object] = lambda _: True, **fields: Any
) -> Observation:
    """For counterexamples: `good`, had the server replied otherwise to the requests that `where` picks.

    `fields` are `usage`, those of a `Choice`, or those of an `Exchange` such as `status` and `body`. A value
    may be a function of the reply.
    """
    exchanges = []
    for number, exchange in enumerate(good.exchanges or ()):
        reply = read_reply(number, exchange)
        if where(reply):
            values = {name: value(reply) if callable(value) else value for name, value in fields.items()}
            raw = {name: values.pop(name) for name in list(values) if name in Exchange.model_fields}
            body = {"body": _written(reply, **values)} if values and reply.choices else {}
            exchange = exchange.model_copy(update=body | raw)
        exchanges.append(exchange)
    return good.but(exchanges=exchanges)


def _written(reply: Reply, **values: Any) -> str:
    usage, is_stream = values.pop("usage", reply.usage), bool(reply.sent.get("stream"))
    choices = []
    for index, choice in reply.choices.items():
        choice = replace(choice, **values)
        message = {
            "role": "assistant",
            "content": choice.text,
            "reasoning_content": choice.reasoning,
            "tool_calls": choice.tool_calls,
        }
        part: Json = {"delta" if is_stream else "message": message} if "messages" in reply.sent else {}
        choices.append(
            {"index": index, "finish_reason": choice.finish, "logprobs": {"content": choice.logprobs}}
            | (part or {"text": choice.text})
        )
    body = json.dumps(reply.events[0] | {"choices": choices, "usage": usage})
    return f"data: {body}\n\ndata: {DONE}\n\n" if is_stream else body
