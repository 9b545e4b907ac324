"""Choices that shrink to leaving a thing out."""

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


def one_in(times: int) -> st.SearchStrategy[bool]:
    return st.sampled_from([*[False] * (times - 1), True])


@st.composite
def some_of(draw: st.DrawFn, choices: Sequence[T], about: int) -> list[T]:
    """In their order. Each is drawn by itself, so that any one can be all that is left."""
    return [one for one in choices if draw(st.integers(0, len(choices))) > max(0, len(choices) - about)]
