"""A small vocabulary for each common kind of tokenizer, in which any wrong cut of the corpus shows.

Each word is one token, so a cut too many leaves it in parts. Each two neighbours have a merge, so a cut too
few joins them. SentencePiece cuts no words, so there the pieces are short, and some letters have no token.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from crux_contracts.echo.files import spelt
from crux_contracts.echo.template import any_of
from crux_contracts.echo.tokenizing.corpus import corpus
from crux_contracts.echo.tokenizing.gguf_form import (
    BYTE,
    BYTE_TOKENS,
    CONTROL,
    NORMAL,
    USER_DEFINED,
    GgufForm,
)
from crux_contracts.echo.tokenizing.kinds import SENTENCEPIECE, SPACE, Kind
from crux_contracts.echo.tokenizing.library import cutter

Pair = tuple[str, str]

_START = "<|open|>"
_ADDED = {
    "<|turn|>": CONTROL,
    _START: CONTROL,
    "<\uff5cask\u2581me\uff5c>": CONTROL,
    "<note>": USER_DEFINED,
    "<note>s": USER_DEFINED,  # The longer of two must win.
    "[AND SO]": USER_DEFINED,
    "<|over|>": CONTROL,
}
_WITH_A_START = ("llama-bpe", "tekken", "sentencepiece", "gemma4")
_UNMERGED = (" harbour", " dawn")
"""Tokens to which no merge leads. Only a tokenizer that takes whole words may find them."""
_PIECE = re.compile(f"{SPACE}*[^{SPACE}\n]{{1,6}}|{SPACE}+|\n+")
_FIRST_IN_BYTES = "\u0900"
"""SentencePiece spells every other character from here on in bytes."""


def built_in_form(kind: Kind) -> GgufForm:
    prefix = "always" if kind == SENTENCEPIECE else "never"
    added, steps = any_of(list(_ADDED)), cutter(kind.steps(prefix))
    texts = (text for texts in corpus(list(_ADDED)).values() for text in texts)
    rows = [steps.words(run) for text in texts for run in added.split(text)[::2] if run]
    if kind.is_byte_level:
        bytes_, letters, unmerged = [], _each_byte(), [spelt(one.encode()) for one in _UNMERGED]
        merges = _merges(word for row in rows for word in row if word not in unmerged)
        merges += [pair for row in rows for pair in pairwise(row)]
    else:
        seen = dict.fromkeys(letter for [run] in rows for letter in run)
        letters = [one for one in seen if one < _FIRST_IN_BYTES or ord(one) % 2]
        runs = (part for [run] in rows for part in re.findall(f"[{re.escape(''.join(letters))}]+", run))
        bytes_, unmerged, merges = (
            BYTE_TOKENS,
            [],
            _merges(one for run in runs for one in _PIECE.findall(run)),
        )
    merges = list(dict.fromkeys(merges))
    tokens = list(dict.fromkeys([*bytes_, *letters, *unmerged, *map("".join, merges), *_ADDED]))
    types = [BYTE if at < len(bytes_) else _ADDED.get(one, NORMAL) for at, one in enumerate(tokens)]
    start = tokens.index(_START) if kind.name in _WITH_A_START else None
    return GgufForm(kind, tokens, types, merges, [-at for at in range(len(tokens))], prefix, start)


def _each_byte() -> list[str]:
    return [spelt(bytes([byte])) for byte in range(256)]


def _merges(words: Iterable[str]) -> list[Pair]:
    """Each word gets the merges that it still lacks. They rank last, so earlier words stay whole."""
    ranks: dict[Pair, int] = {}
    for word in dict.fromkeys(words):
        parts: Sequence[str] = list(word)
        while pairs := list(pairwise(parts)):
            at = min(range(len(pairs)), key=lambda at: ranks.get(pairs[at], len(ranks)))
            ranks.setdefault(pairs[at], len(ranks))
            parts = [*parts[:at], "".join(pairs[at]), *parts[at + 2 :]]
    return list(ranks)
