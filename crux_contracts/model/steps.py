"""The steps of a case in `sequences`, and the words of their prompts."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from crux_contracts.model.base import Closed, Filled

_WORD = re.compile(r"(?P<digit>[0-9])|(?P<run>[a-z]+)(?P<at>@?)(?P<size>[1-9][0-9]{0,8})")
_MOST_TOKENS = 1 << 17
_KINDS = ("ask", "together", "leave", "send", "others")
_SET_BY_US = ("messages", "model", "max_tokens", "max_completion_tokens")


class Word(NamedTuple):
    """A digit, or the start of the run with that `name`, whose `size` is a length or its last token."""

    kind: Literal["digit", "length", "end"]
    name: str
    size: int = 1


def turns_of(prompt: str) -> list[list[Word]]:
    """The user's turns, between which the model has its own."""
    return [[_word(one) for one in turn.split()] for turn in prompt.split("/")]


def _word(text: str) -> Word:
    if not (found := _WORD.fullmatch(text)):
        raise ValueError(
            f"`{text}` is no word of a prompt; write one digit, a run such as `a200` or `a@512`, or `/`"
        )
    if found["digit"]:
        return Word("digit", text)
    return Word("end" if found["at"] else "length", found["run"], int(found["size"]))


def _is_a_prompt(prompt: str) -> str:
    tokens = 0
    for number, turn in enumerate(turns_of(prompt)):
        if not turn:
            raise ValueError("`/` needs a turn on each side")
        for kind, name, size in turn:
            if kind == "end" and number:
                raise ValueError(f"`{name}@{size}` must be in the first turn; give it a length instead")
            if kind == "end" and size <= tokens:
                raise ValueError(f"`{name}@{size}` cannot end there, since {tokens} tokens come before it")
            tokens = size if kind == "end" else tokens + size
    if tokens > _MOST_TOKENS:
        raise ValueError(f"the prompt has {tokens:,} tokens, and may have {_MOST_TOKENS:,}")
    return prompt


_Prompt = Annotated[Filled, AfterValidator(_is_a_prompt)]


class Step(Closed):
    """It does one thing: `ask` a prompt, for `n` choices or one; ask several `together`; `leave` a reply in
    the middle of its stream; `send` a prompt `with` any settings, and ignore the reply; or start `others`
    conversations.

    In a prompt, `a200` is the first 200 letters of the run `a`, and `a@512` as many as end at token 512.
    A digit is a token that the reply depends on, and `/` is the model's turn.
    """

    ask: _Prompt | None = None
    n: Annotated[int, Field(ge=2, le=16)] | None = None
    together: Annotated[list[_Prompt], Field(min_length=2, max_length=64)] | None = None
    leave: _Prompt | None = None
    send: _Prompt | None = None
    settings: dict[str, JsonValue] = Field({}, alias="with")
    others: Annotated[int, Field(ge=1, le=1024)] | None = None

    @property
    def prompts(self) -> list[str]:
        return self.together or [one for one in (self.ask, self.leave, self.send) if one]

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        kinds = [name for name in _KINDS if getattr(self, name)]
        if not kinds:
            raise ValueError("a step needs `ask`, `together`, `leave`, `send` or `others`")
        if kinds[1:]:
            raise ValueError(f"`{kinds[0]}` and `{kinds[1]}` are two steps; start each with `- `")
        if self.n and not self.ask:
            raise ValueError("`n` goes only with `ask`")
        if self.settings and not self.send:
            raise ValueError("`with` goes only with `send`, whose reply is not judged")
        if self.send and not self.settings:
            raise ValueError("`send` needs settings, as in `with: {temperature: hot}`; or write `ask`")
        if taken := [name for name in _SET_BY_US if name in self.settings]:
            raise ValueError(f"`with` cannot set `{taken[0]}`, which the check sets itself")
        if "/" in (self.leave or self.send or ""):
            raise ValueError(f"`{kinds[0]}` takes a prompt of one turn, with no `/`")
        return self
