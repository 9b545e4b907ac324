"""Where each number of a reply starts and ends, so that a part of one is not taken for another number."""

import re
from bisect import bisect
from collections.abc import Iterator

_DIGITS = r"\d+(?:[.,]\d+|[_'\u2019\u00a0\u2009\u202f]\d{3}(?!\d))*"
_NUMERAL = re.compile(
    rf"""
    # A dash after a letter, a digit or another dash joins a range or a name, and is no sign.
    (?: (?<![^\W_]) (?<![)\]%-]) [-\u2212\u2013] [$\u20ac\u00a3]? | \b(?i:minus|negative)[ ] )?
    (?: \\[dt]?frac \{{\d+\}} \{{\d+\}}
      | \d{{1,4}} / \d{{1,2}} / \d{{1,4}} (?!\d) (?P<date>)
      | (?<![\d:]) \d{{1,2}} (?: :\d\d (?!\d) ){{1,2}}
      | (?: \d{{1,3}} (?:[ ]\d{{3}}){{0,5}} [ ]0\d\d (?:[ ]\d{{3}}){{0,5}} (?!\d) (?:[.,]\d+)?
          | (?P<digits> {_DIGITS} )
          | (?<![\w.]) \.\d+ )
        (?: [eE][-+]?\d+
          | (?: [ ]?[x*\u00d7][ ]?10 )? (?: \^[{{(]?-?\d+ | \u207b?[\u00b2\u00b3\u00b9\u2070\u2074-\u2079]+ )
          | (?: [ ]\d+ )? [/\u2044]\d+
          | [ ]?[\u00bc-\u00be\u2150-\u215e] )?
        (?: [ ] (?i:hundred|thousand|[mb]illion|trillion) \b )? )
    """,
    re.VERBOSE,
)
_GROUPED = re.compile(r"\d{1,3}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
_ADDS_NOTHING = re.compile(r"\.0+|(?::00)+")
_NEGATIVE = re.compile(r"[-\u2212][$\u20ac\u00a3]?\.?\d")


class Numerals:
    """The numbers of one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._spans = list(_spans(text))

    def stands_whole(self, start: int, end: int) -> bool:
        """Whether a number at either end of this stretch is all of the number that the text has there."""
        words = self._text[start:end].split()
        first, last = self._around(start), self._around(end - 1)
        if _NEGATIVE.match(self._text, start, end) and first is None:
            return False
        if first and first.start < start and _has_digit(words[:1]):
            return False
        if last and last.stop > end and _has_digit(words[-1:]):
            return bool(_ADDS_NOTHING.fullmatch(self._text, end, last.stop))
        return True

    def _around(self, at: int) -> range | None:
        index = bisect(self._spans, at, key=lambda span: span.start) - 1
        return self._spans[index] if index >= 0 and at in self._spans[index] else None


def _has_digit(words: list[str]) -> bool:
    return any(character.isdigit() for word in words for character in word)


def _spans(text: str) -> Iterator[range]:
    for found in _NUMERAL.finditer(text):
        separator = "/" if found["date"] is not None else "," if _is_a_list(found, text) else None
        start = found.start()
        for part in found[0].split(separator) if separator else [found[0]]:
            yield range(start, start + len(part))
            start += len(part) + 1


def _is_a_list(found: re.Match[str], text: str) -> bool:
    """`1,2,3` and `[1,500]` are lists. `1,500` is one number, and so is `3,14` in much of the world."""
    digits, before = found["digits"] or "", text[max(found.start() - 1, 0) : found.start()]
    if "," not in digits or re.search(r",0\d", digits):
        return False
    if _GROUPED.fullmatch(digits):
        return before == "["
    return digits.count(",") > 1 or before in ("[", "(", "{", ",")
