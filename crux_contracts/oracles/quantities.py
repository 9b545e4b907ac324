"""The numbers of a reply that could be an answer, each in the unit that the question asks for."""

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from crux_contracts.oracles.numerals import as_number, numbers_in, spelt_numbers_in
from crux_contracts.oracles.question import FUNCTION_WORD, ask_of, key_words, stem
from crux_contracts.oracles.statements import BOLD, BOX_END, CORRECTS, LEAD, Mention, Statements

_OPERATOR = (
    r"(?:[+\u00d7\u00f7]|(?<=[ \d)])[*x/\u2212-](?![^ \d$(])|times|plus|minus|(?:divided|multiplied) by)"
)
_UNIT = r"(?:%|(?:[ /][a-z]+){0,3}?)"
_AFTER_OPERATOR = re.compile(rf"\d{_UNIT}[ )]*{_OPERATOR}[ $(]*\Z")
_BEFORE_OPERATOR = re.compile(rf"{_UNIT}[ )]*{_OPERATOR}[ $(]*\.?\d")
_BEFORE_RESULT = re.compile(rf"[ )%]*(?:=|equals){LEAD}-?\.?\d")
_LABEL = re.compile(r"(?i)\b(?:step|part|case|question) \Z")
_LIST_NUMBER = re.compile(rf"(?m)^[ #{BOLD}]*(\d{{1,2}})[.)] +(?=\S)")
_NOUN = re.compile(rf"{BOLD}? (?!{FUNCTION_WORD})([a-z]+)")
_COUNTED = re.compile(r"(?i)\bhow many (\w+(?: \w+)?)")
_PREDICATE = re.compile(rf"\b(?:is|are|has|have|makes?|gets?|gives?|leaves|leaving|equals|be|with) {LEAD}\Z")
_LAST_WORD = re.compile(rf"{BOLD}?(?:[.!\n]|\Z| left\b| in (?:all|total))")
_NOTHING = re.compile(
    r"\b(?:none|nothing|no [a-z]+)(?= (?:left|remains?|remaining)\b)"
    r"|(?:(?<=\bhas )|(?<=\bhave )|(?<=\bleft with ))(?:none|nothing|no [a-z]+s)(?=\.|\Z)"
)
_PERCENT = re.compile(r" ?(?:%|per ?cent)")
_DOZEN = re.compile(r" dozen\b")
_FACTORIAL = re.compile(rf"!{BOX_END}")
_BOUND = re.compile(rf"(?i)\bat (?:least|most) [${BOLD}]*\Z")
_ASKS_FOR_A_BOUND = re.compile(r"(?i)\b(?:least|most|m[ai][nx]im|fewest|need|must|should|ha(?:ve|s) to|tak)")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DAY = re.compile(rf"\b(?:{_MONTH} (\d\d?)(?:st|nd|rd|th)?,|(\d\d?)(?:st|nd|rd|th)? {_MONTH}) (?=\d{{4}}\b)")
_YEAR = re.compile(r"\d{3,4}\b(?![.,]\d| [a-z]{3,}s\b)")
_ASKS_FOR_A_YEAR = re.compile(r"(?i)\b(?:what|which) year\b|^when\b")
_ADDED_ON = re.compile(r"\b(?:or|and|which is|that is) (?:about )?\Z")
_ITS_UNIT = re.compile(rf"(?: ?\u00b0[A-Z]| (?!{FUNCTION_WORD})[A-Za-z]+){{1,2}}")


class Asked:
    """What a marked question says of the number that it wants."""

    def __init__(self, question: str) -> None:
        self.question, self.ask = question, ask_of(question)
        self.words, self.ask_words = key_words(question), key_words(self.ask)
        self.counted = key_words(" ".join(_COUNTED.findall(self.ask)))
        self.numbers = [
            Mention(span.start, span.stop, value)
            for span, value in (*numbers_in(question), *spelt_numbers_in(question))
        ]
        self.given = {one.value for one in self.numbers}


def noun_after(text: str, one: Mention) -> str | None:
    found = _NOUN.match(text, one.end)
    return stem(found[1]) if found else None


def quantities(text: str, asked: Asked, target: str) -> list[Mention]:
    """Without the operands of a sum, and the numbers of steps."""
    said = Statements(text, [])
    digits, words = (
        [Mention(span.start, span.stop, value) for span, value in found(text)]
        for found in (numbers_in, spelt_numbers_in)
    )
    if digits:
        with_digits = set(map(said.sentence_of, digits))
        words = [one for one in words if _is_stated(said, one, asked, said.sentence_of(one) in with_digits)]
    words += [Mention(*found.span(), Fraction(0)) for found in _NOTHING.finditer(text)]
    listed = {found.start(1) for found in _LIST_NUMBER.finditer(text)}
    listed = listed if len(listed) > 1 else set()
    numbers = [
        one._replace(value=_in_the_unit(said, one, asked, target))
        for one in sorted([*digits, *words], key=lambda one: one.start)
        if not (one.start in listed or said.follows(_LABEL, one) or _is_operand(said, one))
    ]
    return _of_the_kind(said, numbers, asked)


def _is_stated(said: Statements, word: Mention, asked: Asked, is_among_digits: bool) -> bool:
    """In a reply with digits, "the two numbers" is no answer, and "he has zero pens" is."""
    if said.is_declared(word) or (said.is_concluded(word) and not is_among_digits and word.value != 1):
        return True
    is_whole = word.value is not None and (
        said.precedes(_LAST_WORD, word) or noun_after(said.text, word) in asked.words
    )
    return is_whole and said.follows(_PREDICATE, word)


def _is_operand(said: Statements, one: Mention) -> bool:
    if said.follows(_AFTER_OPERATOR, one) or said.precedes(_BEFORE_OPERATOR, one):
        return True
    return said.precedes(_BEFORE_RESULT, one) and not said.is_declared(one)


def _in_the_unit(said: Statements, one: Mention, asked: Asked, target: str) -> Fraction | None:
    """50% is 50 where a percentage is wanted, and 0.5 where a share or a count is."""
    value, expected = one.value, as_number(target) or Fraction(0)
    is_a_bound = said.follows(_BOUND, one) and not _ASKS_FOR_A_BOUND.search(asked.ask)
    if not isinstance(value, Fraction) or is_a_bound or said.precedes(_FACTORIAL, one):
        return None
    if said.precedes(_DOZEN, one) and "dozen" not in asked.words:
        return value * 12
    if not said.precedes(_PERCENT, one):
        return value * 100 if "%" in target and value * 100 == expected else value
    is_wanted = "%" in target or _PERCENT.search(asked.ask)
    return value / 100 if not is_wanted and (abs(expected) < 1 or "how many" in asked.ask.lower()) else value


def _of_the_kind(said: Statements, mentions: Sequence[Mention], asked: Asked) -> list[Mention]:
    """Without the day of a full date, a number in another unit, and what is no year where one is wanted."""
    text = said.text
    days = {found.start(1 if found[1] else 2) for found in _DAY.finditer(text)}
    years = {one for one in mentions if _YEAR.match(text, one.start) and one.value not in asked.given}
    if years and _ASKS_FOR_A_YEAR.search(asked.ask):
        fit = {one: len(key_words(said.clause_around(one)) & asked.ask_words) for one in years}
        best = max(fit.values())
        corrects = CORRECTS.search(text)
        return [
            one
            for one in mentions
            if fit.get(one) == best or said.is_declared(one) or (one in fit and corrects)
        ]
    others = {other for one, other in pairwise(mentions) if _changes_unit(said, one, other, asked)}
    return [one for one in mentions if one.start not in days and one not in others]


def _changes_unit(said: Statements, one: Mention, other: Mention, asked: Asked) -> bool:
    """As in "120 minutes, or 2 hours", where minutes were asked for."""
    first, second = (_ITS_UNIT.match(said.text, each.end) for each in (one, other))
    if not (first and second and _ADDED_ON.fullmatch(said.text[first.end() : other.start].lstrip(", "))):
        return False
    ours, theirs = key_words(first[0]), key_words(second[0])
    return (
        bool((ours - theirs) & asked.ask_words)
        and not (theirs - ours) & asked.ask_words
        and not theirs <= ours
    )
