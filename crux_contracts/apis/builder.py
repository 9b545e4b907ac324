"""Joins the pieces of a reply, as an API's `decode` finds them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from crux_contracts.apis.content import NOT_TEXT, Choice, Content, Failure, Json, Logprob, ToolCall, Usage
from crux_contracts.apis.events import Event, Unreadable
from crux_contracts.documents.json_values import as_text

_FAILED_FINISHES = ("error", "abort", "content_filter")


@dataclass
class _Call:
    id: str | None = None
    name: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)


@dataclass
class _Choice:
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    finish: str | None = None
    calls: dict[int, _Call] = field(default_factory=dict)
    logprobs: list[Logprob] | None = None

    def joined(self) -> Choice:
        calls = [
            ToolCall(_text(call.name), _text(call.arguments), call.id)
            for _, call in sorted(self.calls.items())
        ]
        return Choice(_text(self.text), _text(self.reasoning), self.finish, calls, self.logprobs)


class Builder:
    """Each method takes a value as the server sent it, and raises `Unreadable` if its type is wrong."""

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.ended = False
        self.is_replayed = False
        self._choices: dict[int, _Choice] = defaultdict(_Choice)
        self._events: list[Json] = []
        self._names: list[str] = []
        self._arrivals: list[float] = []
        self._at_s = 0.0

    def read(self, events: Iterable[Event], absorb: Callable[["Builder", Event], None]) -> Content:
        failure = None
        try:
            for event in events:
                self._at_s = event.at_s
                if event.data is not None:
                    self._events.append(event.data)
                    self._names.append(event.name)
                absorb(self, event)
        except Unreadable as error:
            failure = error.failure
        if not (failure or self._choices):
            failure = Failure("empty", "the response has no `choices`, or their like")
        choices = {index: choice.joined() for index, choice in self._choices.items()}
        return Content(
            choices,
            self.usage,
            self._events,
            self.ended,
            self._arrivals,
            self.is_replayed,
            failure,
            self._names,
        )

    def text(self, piece: object, choice: int = 0) -> None:
        self._add(self._choice(choice).text, piece)

    def reasoning(self, piece: object, choice: int = 0) -> None:
        self._add(self._choice(choice).reasoning, piece)

    def call(self, index: int, call_id: object, name: object, arguments: object, choice: int = 0) -> None:
        """A piece of the call at `index`. Its first id counts."""
        if not (isinstance(name, str | None) and isinstance(arguments, str | None)):
            raise Unreadable("unparseable", "the call's `name` and `arguments` must both be strings")
        call = self._choice(choice).calls.setdefault(index, _Call())
        call.id = call.id or as_text(call_id) or None
        call.name.append(name or "")
        call.arguments.append(arguments or "")
        self._arrivals.append(self._at_s)

    def logprobs(self, entries: object, choice: int = 0) -> None:
        """A list of what `Logprob.read` takes, or None."""
        if entries is not None:
            own = self._choice(choice)
            own.logprobs = own.logprobs or []
            own.logprobs += map(Logprob.read, objects(entries, "its logprobs"))

    def finish(self, reason: object, choice: int = 0) -> None:
        own = self._choice(choice)
        own.finish = as_text(reason) or own.finish
        if own.finish in _FAILED_FINISHES:
            raise Unreadable("error", f"finish reason {own.finish}")

    def has_calls(self, choice: int = 0) -> bool:
        return bool(self._choice(choice).calls)

    def _choice(self, index: int) -> _Choice:
        return self._choices[index]

    def _add(self, kept: list[str], piece: object) -> None:
        if not isinstance(piece, str | None):
            raise Unreadable(*NOT_TEXT)
        if piece:
            kept.append(piece)
            self._arrivals.append(self._at_s)


def objects(value: object, what: str) -> list[Json]:
    """A list of JSON objects, of which None is an empty one. Raises `Unreadable`."""
    if value is None:
        return []
    if not (isinstance(value, list) and all(isinstance(one, dict) for one in value)):
        raise Unreadable("unparseable", f"{what} are not a list of objects")
    return value


def _text(pieces: list[str]) -> str:
    """Joined first, since a surrogate pair may be split between two pieces."""
    return as_text("".join(pieces)) or ""
