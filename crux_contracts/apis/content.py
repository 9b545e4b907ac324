"""What a response holds, in terms that are the same for every API."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from crux_contracts.documents.json_values import as_text, dig

Json = dict[str, Any]
FailureKind = Literal["error", "unparseable", "empty"]


def image_url(part: object) -> str | None:
    """That of a chat message's part, if the part is an image."""
    return as_text(dig(part, "image_url", "url"))


def image_data(url: str) -> tuple[str, str]:
    """The media type and the base64 text of a `data:` URL."""
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return kind, data


class Chunk(NamedTuple):
    """Part of a body, and the seconds from the request to its arrival."""

    at_s: float
    content: bytes


class ToolCall(NamedTuple):
    """In a stream, its pieces are joined. `arguments` is JSON text."""

    name: str
    arguments: str
    id: str | None = None


class Logprob(NamedTuple):
    """`logprob` is minus infinity if the server sent no number. `utf8` may be part of a character."""

    token: str
    logprob: float
    utf8: bytes
    alternatives: Sequence["Logprob"] = ()

    @property
    def probability(self) -> float:
        return math.exp(min(self.logprob, 0))

    @classmethod
    def read(cls, entry: object) -> Self:
        """From `{token, logprob, bytes, top_logprobs}`, which several APIs share."""
        token, value = as_text(dig(entry, "token")) or "", dig(entry, "logprob")
        listed, others = dig(entry, "bytes"), dig(entry, "top_logprobs")
        has_bytes = isinstance(listed, list) and all(type(one) is int and 0 <= one < 256 for one in listed)
        return cls(
            token,
            value if type(value) in (int, float) and abs(value) < 1e300 else -math.inf,
            bytes(listed) if has_bytes else token.encode(),
            [cls.read(one) for one in others if isinstance(one, dict)] if isinstance(others, list) else (),
        )


class Usage(NamedTuple):
    """`prompt_tokens` includes `cached_tokens`, and `completion_tokens` includes `reasoning_tokens`."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None

    @classmethod
    def summed(
        cls, prompt_tokens: int | None, completion_tokens: int | None, reasoning_tokens: int | None = None
    ) -> Self:
        """For an API that states no total."""
        total = (prompt_tokens or 0) + (completion_tokens or 0)
        return cls(prompt_tokens, completion_tokens, total, reasoning_tokens)


@dataclass(frozen=True)
class Choice:
    """`finish` is `stop`, `length` or `tool_calls`, or else the server's own word."""

    text: str = ""
    reasoning: str = ""
    finish: str | None = None
    tool_calls: Sequence[ToolCall] = ()
    logprobs: Sequence[Logprob] | None = None


class Result(NamedTuple):
    """The vector of the input at `place`, or its score as the only value. `document` repeats that input."""

    place: int | None
    values: tuple[float, ...]
    document: str | None = None
    is_base64: bool = False


class Failure(NamedTuple):
    """Why a response with the status 200 is no reply.

    The server reported an `error`, sent something `unparseable`, or sent a reply that is `empty` of choices.
    """

    kind: FailureKind
    message: str


NOT_TEXT = Failure("unparseable", "its `content` is not text")


@dataclass(frozen=True)
class Content:
    """Whatever came before a `failure` is kept.

    `events` are the body or, of a stream, each event, and `event_names` are their names as server-sent
    events. A stream has `ended` if the API's last event came.
    `arrivals` are the times at which its pieces of text, thinking and tool calls came. It `is_replayed` if
    the server says that it had the whole reply before it sent the first piece.
    """

    choices: Mapping[int, Choice] = field(default_factory=dict)
    usage: Usage | None = None
    events: Sequence[Json] = ()
    ended: bool = False
    arrivals: Sequence[float] = ()
    is_replayed: bool = False
    failure: Failure | None = None
    event_names: Sequence[str] = ()
    results: Sequence[Result] = ()
    """In place of `choices`, from an API that embeds or reranks."""

    @property
    def first(self) -> Choice:
        return next(iter(self.choices.values()), Choice())
