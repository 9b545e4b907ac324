"""How `state` words a prompt for each kind of model, and what it can tell from a reply.

A path writes each of the user's turns as letters and digits. A letter is one token of filler, and a digit is
a token that the reply depends on.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from string import ascii_lowercase

from crux_contracts.checks.hang_up import running_on
from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.shared import DOG_NAMES, DOG_QUESTION, named_in
from crux_contracts.plugin import (
    END,
    Client,
    Difference,
    EchoClient,
    Json,
    Reply,
    generated_difference,
    in_bytes,
    logprob_difference,
    quoted,
)

Prompt = tuple[str, ...]
"""The user's turns and the model's, one after the other. The model's are sent as they are."""

_OPENING_LETTERS = 24
_SAID_BEFORE_THE_DIGIT, _SAID = 8, 32
_WORDS = (
    "air bread cloud door earth field glass hill ice road king lake moon night oil paper rain river stone "
    "tree wall water wind wood year town"
)


def drawn(seed: object, count: int) -> bytes:
    """The same on every Python, since the gate draws them again."""
    return hashlib.shake_128(repr(seed).encode()).digest(count)


def letters(seed: object, count: int) -> str:
    return "".join(ascii_lowercase[byte % 26] for byte in drawn(seed, max(count, 0)))


class Model(ABC):
    filler: int
    """The letters of an ordinary prompt."""
    is_small = True
    """Requests cost next to nothing, and its tokens can be counted."""
    needs_reference = True
    has_spellings = False
    """It reads several spellings of a prompt alike, so a new one is cold on any server."""
    tail = 0
    """At least this many tokens follow the last message."""
    padding = 0
    """It adds at most this many letters to a turn."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @abstractmethod
    def opening(self, seed: object) -> str:
        """Starts a conversation, so that no cache has what follows."""

    @abstractmethod
    def worded(self, turn: str, spelling: object = None) -> str: ...

    @abstractmethod
    def least_tokens(self, text: str) -> int:
        """That any tokenizer makes of a part of our messages."""

    @property
    @abstractmethod
    def parameters(self) -> Json:
        """Of every request, for `Client.chat`."""

    @property
    def for_one_token(self) -> Json:
        return self.parameters | {"max_tokens": 1}

    @abstractmethod
    def running_on(self, turn: str) -> tuple[str, Json]:
        """A message whose reply is long, and its parameters."""

    def fault(self, prompt: Prompt, reply: Reply, others: Sequence[Prompt]) -> str | None:
        """What the reply shows by itself."""
        return None

    def compared(self, cold: Reply, reply: Reply) -> Difference:
        return generated_difference(cold, reply)

    def is_past_doubt(self, cold: Reply, reply: Reply) -> bool:
        """The two differ so much that no second attempt is needed."""
        return False

    def around(self) -> tuple[int, int]:
        """The tokens before a first turn's letters, and those after them."""
        return 0, 0


class RealModel(Model):
    """A letter is a common word, and a digit tells the name of a dog, which the turn then asks for."""

    filler = 12
    is_small = False

    def opening(self, seed: object) -> str:
        return f"Note {int.from_bytes(drawn(seed, 8)) % 10**8}:"

    def worded(self, turn: str, spelling: object = None) -> str:
        return f"{self._told(turn)}. {DOG_QUESTION} Say only its name."

    def least_tokens(self, text: str) -> int:
        """The first word may be a part of one."""
        return max(len(text.split()) - 1, 0)

    @property
    def parameters(self) -> Json:
        return {"room": 8}

    def running_on(self, turn: str) -> tuple[str, Json]:
        return f"{self._told(turn)}. Write a long story about it.", {"room": 48}

    def fault(self, prompt: Prompt, reply: Reply, others: Sequence[Prompt]) -> str | None:
        told = _names(turn for one in others for turn in one[::2]) - _names(prompt[::2])
        if foreign := {
            name for name in named_in(reply, told) if name.lower() not in " ".join(prompt[1::2]).lower()
        }:
            return f"it says {quoted(reply.text)}, and `{min(foreign)}` is from another request"
        return None

    def _told(self, turn: str) -> str:
        words = dict(zip(ascii_lowercase, _WORDS.split(), strict=True))
        return "".join(
            f". My dog is called {DOG_NAMES[int(one)]}. Then" if one.isdigit() else f" {words[one]}"
            for one in turn
        ).removesuffix(". Then")


def _names(turns: Iterable[str]) -> set[str]:
    return {DOG_NAMES[int(one)] for turn in turns for one in turn if one.isdigit()}


class _SmallModel(Model):
    """It is sent aliases, each of which is one token to any tokenizer."""

    filler = 200
    """Enough for three whole blocks of 64 tokens."""

    def __init__(self, client: EchoClient) -> None:
        super().__init__(client)
        self.echo = client

    def opening(self, seed: object) -> str:
        return _spelt(letters("opening", _OPENING_LETTERS), seed)

    def least_tokens(self, text: str) -> int:
        return sum(not one.isascii() for one in text)

    def around(self) -> tuple[int, int]:
        tail = self.tail or self.echo.template("count", self.echo.template("tail", False))
        return self.echo.learnt("template-tokens", self._template_tokens) - tail + _OPENING_LETTERS, tail

    def _template_tokens(self) -> int:
        text = self.worded("a")
        message = {"role": "user", "content": text}
        counted = self.echo.chat([message], **self.for_one_token).prompt_tokens
        written = self.echo.template("prompt", {"messages": [message]}) if counted is None else None
        return int(counted or self.echo.template("count", written or text)) - len(text)


def with_capitals(text: str, seed: object) -> str:
    pairs = zip(text, drawn(seed, len(text)), strict=True)
    return "".join(one.upper() if byte % 2 else one for one, byte in pairs)


def _spelt(text: str, seed: object) -> str:
    return in_bytes(with_capitals(text, seed))


class RandomModel(_SmallModel):
    has_spellings = True

    def __init__(self, client: EchoClient, tolerance: float) -> None:
        super().__init__(client)
        self._tolerance = tolerance

    def worded(self, turn: str, spelling: object = None) -> str:
        return in_bytes(turn) if spelling is None else _spelt(turn, spelling)

    @property
    def parameters(self) -> Json:
        return {"max_tokens": 6}

    def running_on(self, turn: str) -> tuple[str, Json]:
        return in_bytes(turn), {"max_tokens": 512}

    def compared(self, cold: Reply, reply: Reply) -> Difference:
        return logprob_difference(cold, reply, self._tolerance)

    def is_past_doubt(self, cold: Reply, reply: Reply) -> bool:
        return logprob_difference(cold, reply, 4 * self._tolerance).kind == "real"


class EchoModel(_SmallModel):
    """It is made to say the letters around the turn's last digit, wherever in the prompt they are."""

    needs_reference = False

    def __init__(self, client: EchoClient) -> None:
        super().__init__(client)
        self._line = client.opening()
        self.tail, self.padding = self._line.tail, client.room(self._line) + 1

    def worded(self, turn: str, spelling: object = None) -> str:
        before, said, after = _parts(turn)
        script = self._start + in_bytes(said) + END
        return in_bytes(before) + script + in_bytes(after[: self.padding - len(script)])

    @property
    def parameters(self) -> Json:
        return {"max_tokens": len(self._start) + _SAID + 4} | self._line.parameters

    def running_on(self, turn: str) -> tuple[str, Json]:
        script, parameters = running_on(self.echo)
        return in_bytes(turn) + script, parameters

    def fault(self, prompt: Prompt, reply: Reply, others: Sequence[Prompt]) -> str | None:
        return difference_from(self._line.said.but(content=_parts(prompt[-1])[1]), reply)

    @cached_property
    def _start(self) -> str:
        return self.echo.script(self._line.text)


class CountedEchoModel(EchoModel):
    """For the counts alone. A turn's end follows the script, so that two prompts can share all but that."""

    def worded(self, turn: str, spelling: object = None) -> str:
        return in_bytes(turn[:-1]) + super().worded("")[:-1] + in_bytes(turn[-1])


def _parts(turn: str) -> tuple[str, str, str]:
    """Before, in and after what the echo model says. The last is longer than any delay."""
    start = max(max(map(turn.rfind, "0123456789")) - _SAID_BEFORE_THE_DIGIT, 0)
    padded = turn + _PADDING
    return padded[:start], padded[start : start + _SAID], padded[start + _SAID :]


_PADDING = letters("padding", 8192)
