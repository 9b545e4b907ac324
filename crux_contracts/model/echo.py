"""The cases that the echo model acts out, and what a host's inventory says of an echo model."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

from crux_contracts.documents.json_values import message_content
from crux_contracts.model.base import Closed, Filled, Name, Positive, Text
from crux_contracts.model.steps import Step

_SET_BY_US = ("model", "stream", "max_tokens", "temperature")
PLACEHOLDER = re.compile(r"\{(call_start|call_end|reasoning_start|reasoning_end|end_token)\}")


class SaidCall(Closed):
    name: Filled = "look_up"
    arguments: dict[Text, JsonValue] = {}


class Said(Closed):
    """An assistant's message."""

    reasoning: Text = ""
    content: Text = ""
    calls: list[SaidCall] = []


class EchoCase(Closed):
    """It runs on the first API of the profile that has its features, or on `every_api` that has them.

    `apis` narrows those, and `templates` is a glob on the names of templates.
    """

    name: Name
    every_api: bool = False
    apis: Annotated[list[Name], Field(min_length=1)] | None = None
    templates: Filled = "*"


class ReplyCase(EchoCase):
    """The model `says` a message as its template writes it, or a text as it stands.

    The reply must hold what the case `expects`, which is by default that message. The request has what the
    case `sends`, in the chat API's words. Unless that names `tools`, it offers one for each call, whose
    `parameters` have the types of the arguments, or else the schemas given here by name. It is streamed in
    pieces of several bytes and, if it is `bytewise`, one byte at a time too.

    `split` has the places, in bytes, at which those pieces must end. With a `limit`, the reply is cut after
    that many of them. With `framing`, each reply must also be framed as its API says.
    """

    says: Said | Text
    sends: dict[str, JsonValue] = {}
    parameters: dict[Text, dict[str, JsonValue]] = {}
    expects: Said | None = None
    bytewise: bool = True
    split: list[Positive] = []
    limit: Positive | None = None
    framing: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether it is only text, which needs no chat template."""
        messages = (self.says, self.expects or self.says)
        return all(
            isinstance(one, Said) and not (one.reasoning or one.calls or PLACEHOLDER.search(one.content))
            for one in messages
        )

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A file's digest holds the defaults of the other keys, and stored receipts hold that digest."""
        return {
            key: one for key, one in dump(self).items() if one or key not in ("split", "limit", "framing")
        }

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if isinstance(self.says, str) and self.limit:
            raise ValueError("a case with a `limit` needs a message, as in `says: {content: ...}`")
        if isinstance(self.says, str) and self.expects is None:
            raise ValueError("a case that `says` a text needs `expects`; for a message, write `content: ...`")
        if self.limit and self.expects is not None:
            raise ValueError("a case with a `limit` expects the start of what it `says`; remove `expects`")
        _refuse_ours(self.sends, "messages")
        return self


class PromptCase(EchoCase):
    """Each text that it `sends` must reach the model as the template places it.

    The template is given the same `messages`, or those that the request `stands_for`.
    """

    sends: dict[str, JsonValue]
    stands_for: list[dict[str, JsonValue]] | None = None

    @property
    def meant(self) -> dict[str, Any]:
        """The request as the template is given it."""
        return {**self.sends, "messages": self.stands_for or self.sends["messages"]}

    @model_validator(mode="after")
    def _ends_in_a_turn(self) -> Self:
        _refuse_ours(self.sends)
        messages: Any = self.sends.get("messages")
        are_messages = isinstance(messages, list) and all(
            isinstance(one, dict) and "role" in one for one in messages
        )
        if not (are_messages and messages and messages[-1]["role"] in ("user", "tool")):
            raise ValueError(
                "`sends` needs `messages`, each with a `role`, and the last a user's or a tool's"
            )
        if not all(isinstance(message_content(one), str | None) for one in messages):
            raise ValueError("a message's `content` must be text in quotes, or a list of parts with `text`")
        if not messages[-1].get("content"):
            raise ValueError("the last of `messages` needs `content`")
        return self


class SchemaCase(EchoCase):
    """Each `valid` value must get through a server's grammar for `schema`, and no `invalid` one."""

    value_schema: dict[str, JsonValue] = Field(alias="schema")
    valid: Annotated[list[JsonValue], Field(min_length=1)]
    invalid: list[JsonValue] = []

    @property
    def whole_schema(self) -> dict[str, Any]:
        """APIs want an object at the top, so the value is its property `v`. References start from there."""
        own = dict(self.value_schema)
        shared = {"$defs": own.pop("$defs")} if "$defs" in own else {}
        closed = {"required": ["v"], "additionalProperties": False}
        return {"type": "object", "properties": {"v": own}, **closed, **shared}


class SequenceCase(EchoCase):
    """Each reply to its `steps` must be that of a cold start."""

    steps: Annotated[list[Step], Field(min_length=1)]

    @model_validator(mode="after")
    def _ends_in_a_prompt(self) -> Self:
        if self.steps[-1].others:
            raise ValueError("`others` judges no reply, so a step such as `ask` must follow it")
        return self


def _between(least: int, most: int) -> tuple[Any, ...]:
    """On a union, Pydantic enforces the bounds, and writes them under names that JSON Schema lacks."""
    return Field(ge=least, le=most), WithJsonSchema({"type": "number", "minimum": least, "maximum": most})


_Share = Annotated[int | float, *_between(0, 1)]
_Penalty = Annotated[int | float, *_between(-2, 2)]


class Sampled(Closed):
    """Parameters in the chat API's words. The keys of `logit_bias` are the die's tokens, 256 to 261."""

    temperature: Annotated[int | float, *_between(0, 2)] | None = None
    top_p: _Share | None = None
    top_k: Annotated[int, Field(ge=0)] | None = None
    min_p: _Share | None = None
    frequency_penalty: _Penalty | None = None
    presence_penalty: _Penalty | None = None
    repeat_penalty: Annotated[int | float, *_between(1, 3)] | None = None
    logit_bias: dict[Text, Annotated[int | float, *_between(-100, 100)]] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    n: Annotated[int, Field(ge=1, le=8)] | None = None
    stream: bool = False

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.top_logprobs is not None and not self.logprobs:
            raise ValueError("`top_logprobs` needs `logprobs: true`")
        return self


class RollCase(EchoCase):
    """The die must roll as what it `sends` demands. The temperature is 1 unless it says otherwise."""

    sends: Sampled = Sampled()


class EchoCases(Closed):
    """`replies` are cases of the check `parse`, `prompts` of `render`, `schemas` of `grammar`, `rolls` of
    `sampling`, and `sequences` of `state`.
    """

    format: Literal["crux-echo-cases/v1"] = Field(alias="schema")
    replies: list[ReplyCase] = []
    prompts: list[PromptCase] = []
    schemas: list[SchemaCase] = []
    rolls: list[RollCase] = []
    sequences: list[SequenceCase] = []

    @model_validator(mode="after")
    def _has_distinct_cases(self) -> Self:
        if not (self.replies or self.prompts or self.schemas or self.rolls or self.sequences):
            raise ValueError("it has no `replies`, `prompts`, `schemas`, `rolls` or `sequences`")
        for cases in (self.replies, self.prompts, self.schemas, self.rolls, self.sequences):
            for name, count in Counter(one.name for one in cases).items():
                if count > 1:
                    raise ValueError(f"{count} cases are called `{name}`")
        return self


def _refuse_ours(sends: dict[str, JsonValue], *more: str) -> None:
    if taken := [name for name in (*_SET_BY_US, *more) if name in sends]:
        raise ValueError(f"`sends` cannot set `{taken[0]}`, which the check sets itself")
