"""The numbers of a text: where each starts and ends, so that no part is taken for a whole, and its value."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator
from fractions import Fraction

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

_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_PARTS = re.compile(
    r"""
    (?P<sign> [-\u2212\u2013] | minus[ ] | negative[ ] )? [$\u20ac\u00a3]?
    (?: (?: (?P<whole>\d+) [ ] )? (?: \\[dt]?frac\{ )?
        (?P<above>\d+) (?: [/\u2044] | \}\{ ) (?P<below>0*[1-9]\d*) \}?
      | (?P<decimal> (?: \d+ | [1-9]\d{0,2} (?:[,_'\u2019\s]\d{3})+ ) (?:\.\d+)? | \.\d+ )
        (?: (?: e | [ ]?[x*\u00d7][ ]?10\^[{(]? ) (?P<power>[-+]?\d{1,3}) )? )
    (?: [ ] (?P<scale> hundred | thousand | [mb]illion | trillion ) )?
    """,
    re.VERBOSE,
)
_LONGEST = 200
_IN_A_FORMULA_BEFORE = re.compile(
    r"(?:\\[a-z]+[{\[]|\}\{|[\u221a^]\{?|(?:\b(?:sqrt|log|ln|sin|cos|tan)|\u221a)\(|\b[A-Za-z]+-?)\Z"
)
_IN_A_FORMULA_AFTER = re.compile(
    r" ?(?:\\(?:sqrt|pi)|[\u221a\u03c0])|[xyk]\b(?! ?\d)|:\d"
    r"| (?:squared|cubed)\b| and an? (?:half|third|quarter)\b"
)
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: at for at, word in enumerate(_SMALL.split())} | {
    word: 10 * at for at, word in enumerate(_TENS.split(), 2)
}
_WORD = rf"(?:{'|'.join([*_WORDS, *_SCALES])})\b"
_SPELT = re.compile(
    rf"(?i)(?<!\d )\b(minus |negative )?({_WORD}(?:(?:[ -]|(?<=[dn]) and ){_WORD}){{0,20}})"
    r"(-| (?:and a half|point|dozen|thirds?|quarters?|half)\b)?"
)


def numbers_in(text: str) -> Iterator[tuple[range, Fraction | None]]:
    """A time, a name such as `B12` and a part of a formula have no value."""
    for span in _spans(text):
        is_part = _IN_A_FORMULA_BEFORE.search(text, max(span.start - 12, 0), span.start) or (
            _IN_A_FORMULA_AFTER.match(text, span.stop)
        )
        yield span, None if is_part else _value(text[span.start : span.stop])


def spelt_numbers_in(text: str) -> Iterator[tuple[range, Fraction | None]]:
    """Whole numbers in English words."""
    for found in _SPELT.finditer(text):
        total = group = 0
        for word in re.findall(_WORD, found[2].lower()):
            if word in _WORDS:
                group += _WORDS[word]
            elif word == "hundred":
                group = (group or 1) * 100
            else:
                total, group = total + (group or 1) * _SCALES[word], 0
        yield range(*found.span()), None if found[3] else Fraction((total + group) * (-1 if found[1] else 1))


def as_number(text: str) -> Fraction | None:
    """The value of a text that is one number, such as `$1,200.00`. With leading zeros, it is a code."""
    text = unicodedata.normalize("NFKC", text) if text.isdecimal() else text
    return None if re.match(r"0\d", text) else _value(text.removeprefix("+").rstrip(".% "))


def _value(numeral: str) -> Fraction | None:
    found = _PARTS.fullmatch(numeral.lower()) if len(numeral) <= _LONGEST else None
    if found is None:
        return None
    if found["decimal"]:
        value = Fraction(re.sub(r"[^\d.]", "", found["decimal"])) * Fraction(10) ** int(found["power"] or 0)
    else:
        value = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
    return value * _SCALES.get(found["scale"], 1) * (-1 if found["sign"] else 1)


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
