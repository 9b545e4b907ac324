"""The echo model's tokens. Each has an alias, a rare letter, and the model swaps the two.

The bytes come first, then the faces of the die, then the special tokens with the end token first. So their
aliases, and the ids of the faces, are the same in every echo model.
"""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, pairwise
from typing import Literal

from crux_contracts.echo.template import any_of
from crux_contracts.echo.turns import ORDINARY

Split = Literal["words", "bytes", "chunks"] | Sequence[int]
"""Tokens like a real tokenizer's; single bytes; pieces that straddle delimiters and characters; or the
longest pieces that straddle none of these places, in bytes. A special token is never cut.
"""

DIE = dict(zip("\u2680\u2681\u2682\u2683\u2684\u2685", (0.40, 0.25, 0.15, 0.10, 0.06, 0.04), strict=True))
FIRST_FACE = 256
FIRST_SPECIAL = FIRST_FACE + len(DIE)

_FIRST_ALIAS, _ALIAS_COUNT = 0x3400, 6592  # CJK Extension A, which no normalizer changes
ALIASES = re.compile(f"[{chr(_FIRST_ALIAS)}-{chr(_FIRST_ALIAS + _ALIAS_COUNT - 1)}]")
_WORD = re.compile(r"[^\w\s]?[^\W\d_]{1,8}| [^\W\d_]{1,8}| ?[^\w\s]{1,3}\n*|\s+|.", re.DOTALL)
_LONGEST_CHUNK = 9


def alias(number: int) -> str:
    return chr(_FIRST_ALIAS + number)


def number_of(letter: str) -> int:
    return ord(letter) - _FIRST_ALIAS


def alias_numbers(text: str) -> list[int]:
    """Of each alias in it."""
    return list(map(number_of, ALIASES.findall(text)))


_OF_BYTES = "".join(map(alias, range(256)))


def in_bytes(text: str) -> str:
    """The aliases of its bytes."""
    return text.encode().decode("latin-1").translate(_OF_BYTES)


ROLL, END = alias(FIRST_FACE), alias(FIRST_SPECIAL)


class Vocabulary:
    """A prompt has `added` texts as one token each, and all else as bytes.

    The model can also write `pieces`, which are cut from `texts`. No merge leads to them.
    """

    def __init__(self, special: Sequence[str], phrases: Sequence[str], texts: Iterable[str]) -> None:
        self.added = [*special, *phrases]
        self._special, self._added = any_of(special), any_of(self.added)
        self.tokens = [
            *(bytes([byte]) for byte in range(256)),
            *(one.encode() for one in (*DIE, *self.added)),
        ]
        self._numbers = {token: number for number, token in enumerate(self.tokens)}
        self._ordinary = set(self.tokens[:FIRST_FACE])
        for run in (run for text in texts for run in self._runs(text) if isinstance(run, str)):
            for piece in (*(word.encode() for word in _WORD.findall(run)), *self._new_chunks(run.encode())):
                if piece not in self._numbers and len(self.tokens) < _ALIAS_COUNT:
                    self._numbers[piece] = len(self.tokens)
                    self._ordinary.add(piece)
                    self.tokens.append(piece)

    def script(self, text: str, split: Split) -> str:
        """The aliases of the tokens that write `text`."""
        tokens: list[bytes] = []
        for run in self._runs(text):
            tokens += self._cut(run, split, sum(map(len, tokens)))
        return "".join(alias(self._numbers[token]) for token in tokens)

    def text_of(self, script: str) -> str:
        tokens = (self.tokens[at] if at < len(self.tokens) else b"\xff" for at in map(number_of, script))
        return b"".join(tokens).decode(errors="replace")

    def whole_tokens(self, script: str) -> list[int]:
        """The places of those that do not end inside a character."""
        decoder, places = codecs.getincrementaldecoder("utf-8")("replace"), []
        for at, letter in enumerate(script):
            decoder.decode(self.tokens[number_of(letter)])
            places += [] if decoder.getstate()[0] else [at]
        return places

    def count(self, prompt: str) -> int:
        """How many tokens a server makes of it."""
        parts = self._added.split(prompt)
        return len(parts) // 2 + sum(len(ALIASES.sub("a", part).encode()) for part in parts[::2])

    def _runs(self, text: str) -> Iterator[str | bytes]:
        """Ordinary text, and special tokens as bytes."""
        for at, part in enumerate(self._special.split(text)):
            yield part.encode() if at % 2 else part.replace(ORDINARY, "")

    def _cut(self, run: str | bytes, split: Split, start: int) -> Iterable[bytes]:
        if isinstance(run, bytes):
            return [run]
        if split == "bytes":
            return (bytes([byte]) for byte in run.encode())
        if split == "words":
            parts = [word.encode() for word in _WORD.findall(run)]
        else:
            places = () if split == "chunks" else sorted(one - start for one in split if one > start)
            parts = [run.encode()[begin:end] for begin, end in pairwise([0, *places, None])]
        return (token for part in parts for token in self._longest_first(part))

    def _longest_first(self, data: bytes) -> Iterator[bytes]:
        at = 0
        while at < len(data):
            yield (token := self._longest_at(data, at))
            at += len(token)

    def _longest_at(self, data: bytes, at: int) -> bytes:
        starts = (data[at : at + size] for size in range(_LONGEST_CHUNK, 0, -1))
        return next(one for one in starts if one in self._ordinary)

    def _new_chunks(self, data: bytes) -> Iterator[bytes]:
        """Where no long piece fits yet. Their sizes depend on the text alone."""
        at, sizes = 0, cycle(3 + byte % (_LONGEST_CHUNK - 2) for byte in zlib.crc32(data).to_bytes(4))
        while at < len(data):
            known = self._longest_at(data, at)
            yield (piece := known if len(known) > 3 else data[at : at + next(sizes)])
            at += len(piece)
