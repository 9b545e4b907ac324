"""`contracts/prompts.yaml`: what the engines are asked, and how a right answer is known."""

from typing import Annotated, Literal

from pydantic import Field

from crux_contracts.model.base import Closed, Filled, Name, Positive, Text
from crux_contracts.model.request import Message


class Contains(Closed):
    """Right if the reply holds any of these, in the same case."""

    type: Literal["contains"]
    any: Annotated[list[Filled], Field(min_length=1)]


class Tagged(Closed):
    """Right if the last `<answer>` tag holds `expect`. `state_recall` needs two turns or more."""

    type: Literal["answer", "state_recall"]
    expect: Filled
    normalize: Literal["exact", "casefold_strip", "int"] = "casefold_strip"


class Structure(Closed):
    """Right if the last `<answer>` tag holds these lines, in order."""

    type: Literal["structure"]
    lines: Annotated[list[Filled], Field(min_length=1)]


class Code(Closed):
    """Right if the last fenced block defines `entry` and `tests` then run to their end."""

    type: Literal["code_tests"]
    entry: Filled
    tests: Filled
    timeout_s: Positive = 10


Oracle = Annotated[Contains | Tagged | Structure | Code, Field(discriminator="type")]
PromptVerb = Literal["run", "chat", "serve", "code"]


class Prompt(Closed):
    """A `control` is a prompt that every working engine gets right; `negative` is a reply that must fail."""

    id: Name
    verbs: Annotated[list[PromptVerb], Field(min_length=1)]
    messages: Annotated[list[Message], Field(min_length=1)]
    oracle: Oracle
    control: bool = False
    negative: Filled | None = None
    max_tokens: Positive = 128
    max_tokens_thinking: Positive = 4096


class Prompts(Closed):
    """`texts` are the raw strings of `tok` cells, by name."""

    format: Literal["crux-prompts/v1"] = Field(alias="schema")
    prompts: list[Prompt]
    texts: dict[Name, Text] = {}
