"""What an API is. docs/apis.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from crux_contracts.apis.content import Chunk, Content, Json

FEATURES = frozenset(
    {
        "messages",
        "reasoning",
        "stop",
        "seed",
        "n",
        "logprobs",
        "tools",
        "tool_choice",
        "response_format",
        "max_completion_tokens",
        "frequency_penalty",
        "presence_penalty",
        "logit_bias",
        "top_p",
        "top_k",
        "echo",
        "images",
        "image_places",
    }
)
"""What an API may lack. Every API streams, and takes `max_tokens` and `temperature`.

`messages` means that the server applies a chat template, and `reasoning` that a reply has a field for
thinking. With `images`, a message may have parts of the type `image_url`, and with `image_places` those
may follow text. Each of the others is a parameter of a request.
"""

Task = Literal["generate", "embed", "rerank"]
"""What an API does. The last two have features of their own: `tokens` as input, `encoding_format`,
`dimensions`, `truncate`, `top_n` and `return_documents`.
"""

LEFT_OUT = object()
"""Among a field's values: the request lacks the field."""


class Malformed(NamedTuple):
    """A body that the server must refuse, and what is wrong with it, as in "a request with no `messages`"."""

    what: str
    body: Json


class Field(NamedTuple):
    """How one field of the maker's request or reply type is tested.

    By the name of its case, `legal` has values of a request's field in their other shapes and at their
    limits, and `illegal` has values past those. `beside` are other fields that such a request needs.
    `checks` judge what the field does or holds. A field with none of these has a `reason`.
    """

    legal: Mapping[str, Any] = {}
    illegal: Mapping[str, Any] = {}
    beside: Mapping[str, Any] = {}
    checks: Sequence[str] = ()
    reason: str | None = None


class Api(ABC):
    """A wire format. It sends nothing and keeps no state."""

    title: ClassVar[str]
    path: ClassVar[str]
    features: ClassVar[frozenset[str]]
    task: ClassVar[Task] = "generate"
    other_paths: ClassVar[Sequence[str]] = ()
    """Routes whose replies `decode` reads too."""
    headers: ClassVar[Mapping[str, str]] = {}
    defaults: ClassVar[Json] = {}
    """What a body means by leaving a field out, where that is not as in the chat API."""
    key_header: ClassVar[str | None] = None
    """A header that carries the key, beside `Authorization`."""
    fewest_tokens: ClassVar[int] = 1
    """The smallest legal token limit. `encode` raises a smaller one to it."""
    thinking_off: ClassVar[Sequence[Json]] = ()
    """Fields that turn thinking off on some server, in the order in which to try them."""
    thinking_on: ClassVar[Sequence[Json]] = ()
    malformed: ClassVar[Mapping[str, Malformed]] = {}
    """By the name of its case."""
    request_fields: ClassVar[Mapping[str, Field]] = {}
    """By name, with a dot before the name of a nested one."""
    reply_fields: ClassVar[Mapping[str, Field]] = {}

    @abstractmethod
    def encode(self, request: Json) -> Json:
        """The body, without the model's name.

        A request is written as for OpenAI's chat API: `messages`, `max_tokens`, `temperature`, `stream`,
        `stream_options`, and the parameters among this API's `features`. Any other key is sent as it is.
        An API that embeds takes `input`, and one that reranks `query` and `documents`. Each also takes the
        text of `messages` for those.
        """

    @abstractmethod
    def decode(self, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
        """Of a response with the status 200, which may hold any bytes and may be cut short."""

    @abstractmethod
    def flaws(self, content: Content, content_type: str, *, is_stream: bool) -> Iterable[str]:
        """Where a complete reply with one choice breaks the API's rules, as in "it has no `id`"."""


def broken_rules(rules: Mapping[str, object]) -> list[str]:
    """`rules` has, for each flaw, whether the reply is free of it."""
    return [flaw for flaw, holds in rules.items() if not holds]
