"""Texts that are rich in a template's delimiters and in their prefixes."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import TypeVar

from hypothesis import strategies as st

from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.turns import CALL, PLAIN, THOUGHT, tools_for, turn_of

T = TypeVar("T")

WORDS = ("a", "b", "ab", "so", "go", "one", "two", "Yes", "7", "42")
_SPACES = (" ", "\n", "\n\n", "\t", "  ", "\r\n")
_SIGNS = (*"<>[]{}()\"'\\/|=:,.*#`&%$", "</", "\\n", "\\u00e9", "&amp;", "```", "null", "true", "data: ")
NOT_ASCII = ("é", "東", "🦊", "𝄞", "🦉", "e\u0301", "\u00a0", "\u2028", "\u200d", "\ufffd", "ש")
_TAG = re.compile(r"<[^<>\s=]{2,}[>=]|\[/?[A-Z_]{2,}\]")


def delimiters(model: EchoModel) -> list[str]:
    """The template's special tokens, and the other tags in what it writes for a message."""
    turns = (turn_of(model.template, one, tools_for(one)) for one in (PLAIN, THOUGHT, CALL))
    written = "".join(one.tail + one.text for one in turns if one)
    special = [one for one in model.template.special if one in written or one == model.template.end]
    return sorted({*special, *_TAG.findall(written)}, key=lambda one: (len(one), one))


def pieces(model: EchoModel, *, with_whole_delimiters: bool = False) -> st.SearchStrategy[str]:
    """A failing text shrinks towards the first kinds, so what stays of the later ones is its cause."""
    whole = delimiters(model)
    prefixes = sorted({one[:end] for one in whole for end in range(1, len(one))} - {*whole}, key=_by_length)
    prefixes = [one for one in prefixes if not any(tag in one for tag in whole)]
    kinds = (WORDS, WORDS, _SPACES, _SIGNS, NOT_ASCII, prefixes, *[whole] * 2 * with_whole_delimiters)
    return st.one_of([st.sampled_from(one) for one in kinds if one])


def texts(of: st.SearchStrategy[str], least: int = 1, most: int = 6) -> st.SearchStrategy[str]:
    return st.lists(of, min_size=least, max_size=most).map("".join)


@cache
def one_in(count: int) -> st.SearchStrategy[bool]:
    """Whether a case has a feature. It shrinks to False."""
    return pick([*[False] * (count - 1), True])


def pick(choices: Sequence[T]) -> st.SearchStrategy[T]:
    """As `sampled_from`, which counts from 0. To shrink that, Hypothesis spends runs on random cases."""
    return st.integers(1, len(choices)).map(dict(enumerate(choices, 1)).__getitem__)


def some_of(choices: Sequence[T], about: int) -> st.SearchStrategy[list[T]]:
    """In their order. Each is drawn by itself, so that any one can be all that is left."""
    is_kept = pick([False] * max(1, len(choices) - about) + [True] * about)
    return st.tuples(*[is_kept] * len(choices)).map(lambda kept: [*compress(choices, kept)])


@st.composite
def sometimes(draw: st.DrawFn, count: int, feature: st.SearchStrategy[T]) -> T | None:
    """In one of `count` cases. The choice and the feature are drawn as one, and shrink away as one."""
    return draw(feature) if draw(one_in(count)) else None


def _by_length(text: str) -> tuple[int, str]:
    return len(text), text
