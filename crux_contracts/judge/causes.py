"""The words of a failure that are the same in every run and on every machine, with `...` for the rest."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.model.readiness import ANY_TEXT

_IN_QUOTES = r"""(?<![\w.])'(?:[^'\\]|\\.)*'|(?<![\w.])"(?:[^"\\]|\\.)*\""""
QUOTED = rf"(?<![\w.])`[\w.]+: [^`]*`|{_IN_QUOTES}"

_LETTER = r"""[^\s,;()\[\]{}'"`]"""
# A word with a digit or a slash may be a time, a port, an id, a count or a path.
_UNSTEADY = (
    rf"(?<!{_LETTER})(?:{_LETTER}*[\d/\\]|(?:call|chatcmpl|msg|req|resp)[-_]\w{{6}}){_LETTER}*(?<![:.])"
)
_STATUS = r"\b(?:status|signal) \d+"
_ERROR = re.compile(rf"({_STATUS}: |the server fails \([^)]*\): )(?:({_IN_QUOTES})|(.*))", re.DOTALL)
_PARTS = re.compile(
    rf"(?P<quoted>{QUOTED})|(?P<fixed>`[^`]*`|{_STATUS})|{_UNSTEADY}",
)
_IN_AN_ERROR = re.compile(rf"""{_IN_QUOTES}|(?<![\w.])['"].*|{_UNSTEADY}""", re.DOTALL)
_GAPS = re.compile(r"(?<![\w.])\.\.\.(?:[\s,.]*\.\.\.)+")
_LONGEST_ERROR = 100


class Wording(NamedTuple):
    """`fixed` words stand around the `varying` ones, of which only a quote of dictated text is not `...`."""

    fixed: tuple[str, ...]
    varying: tuple[str, ...]


def wording(reason: str, *, is_dictated: bool) -> Wording:
    """What a program says of its own error belongs to the cause. What a model sampled does not."""
    ours, theirs = reason, ""
    if error := _ERROR.search(reason):
        ours, theirs = reason[: error.end(1)], _steady_start(error[2], error[3])
    fixed, varying, end = [], [], 0
    for part in (one for one in _PARTS.finditer(ours) if not one["fixed"]):
        fixed.append(ours[end : part.start()])
        varying.append(part[0] if part["quoted"] and is_dictated else ANY_TEXT)
        end = part.end()
    return Wording((*fixed, ours[end:] + theirs), tuple(varying))


def _steady_start(quoted: str | None, bare: str | None) -> str:
    """Where a long error is cut depends on the length of its ids and paths, so its end is left out."""
    text = quoted[1:-1] if quoted else bare or ""
    is_long = len(text) > _LONGEST_ERROR
    start = re.sub(r"(?<= )\S*$", "", text[:_LONGEST_ERROR]) if is_long else text
    start += ANY_TEXT * (is_long and start.endswith(" "))
    mark = quoted[0] if quoted else ""
    steady = _IN_AN_ERROR.sub(ANY_TEXT, start)
    if not re.search(r"\w", steady):  # All of Python's KeyError is a quote, and `...` would be any error.
        steady = re.sub(_UNSTEADY, ANY_TEXT, start)
    return mark + steady + ("" if is_long else mark)


def shared_text(wordings: Sequence[Wording]) -> str:
    """Of failures with the same fixed words. A quote stays only if they all have it."""
    columns = zip(*(one.varying for one in wordings), strict=True)
    varying = [own[0] if len(set(own)) == 1 else ANY_TEXT for own in columns]
    text = "".join(before + part for before, part in zip(wordings[0].fixed, [*varying, ""], strict=True))
    return _GAPS.sub(ANY_TEXT, " ".join(text.split()))
