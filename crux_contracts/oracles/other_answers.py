"""Words that a reply puts where the answer goes, and that are neither the target nor an option."""

import re
from collections.abc import Iterator, Sequence

from crux_contracts.oracles.choosing import CLAUSE_END, answers
from crux_contracts.oracles.question import FUNCTION_WORD, key_words
from crux_contracts.oracles.statements import BOLD, CORRECTS, DECLARES, LEAD, REASON, Mention, Statements

REMARK = r"(?:based|correct|right|simple|easy|clear|helpful|accurate)\b"
"""What says something about an answer, and is none."""

_NO_ANSWER = (
    rf"(?i:{FUNCTION_WORD}|{REMARK}|(?:yes|no|not|sure|ok|okay|well|certainly|absolutely|wait|sorry|oops"
    r"|hm+|hello|hi|thanks|actually|indeed|more|both|either|maybe|perhaps|option|choice)\b)"
)
_NAME = re.compile(rf"\b(?!{_NO_ANSWER})[A-Z][\w'-]+(?: [A-Z][\w'-]+){{0,4}}")
_PLAIN_WORD = re.compile(rf"\b(?!{_NO_ANSWER})[^\W\d][\w'-]++(?<!ing)(?<!\w\wed)")
_AFTER_IS = re.compile(rf"\b(?:is|are|was|were) {LEAD}\Z")
_PUT_FORWARD = re.compile(
    rf"(?:{DECLARES}|{CORRECTS.pattern}|\b(?:but|so) it(?:'s| is)|\bi (?:pick|choose)){LEAD}\Z", re.I
)
_OR = re.compile(rf"(?i){BOLD}?[,.?]? \(?(?:or(?: maybe| perhaps| possibly)?|maybe|perhaps|possibly){LEAD}")
_OPENS = re.compile(rf"(?i)\A\s*(?:(?:i think )?it(?:'s| is| was(?: \w+ by)?) )?{BOLD}?\Z")
_STANDS_ALONE = re.compile(rf"{BOLD}?(?:\.|,? {REASON}|, (?:although|though|a|not)\b)")
_IN_PASSING = re.compile(r"\b(?:of|to|from|near) \Z")
_WITHIN = re.compile(rf"{BOLD}?(?:, |,? in | \(|: ){LEAD}")


def other_answers(
    said: Statements, known: Sequence[Mention], question: str, expected: str
) -> Iterator[Mention]:
    """Only a name can take the place of a name. None is made of the words of `question` and `expected`."""
    familiar = key_words(f"{question} {expected}")
    taken = {at for one in known for at in range(one.start, one.end)}
    starts, after_or = {one.start for one in known}, {_after(_OR, said, one) for one in known}
    whole = {
        one.start for one in known if said.precedes(CLAUSE_END, one) and not said.follows(_IN_PASSING, one)
    }
    is_name = expected[:1].isupper() and not said.text.islower()
    for found in (_NAME if is_name else _PLAIN_WORD).finditer(said.text):
        one = Mention(*found.span(), found[0].casefold())
        if key_words(found[0]) <= familiar or taken.intersection(range(*found.span())):
            continue
        is_hedge = (one.start in after_or and said.precedes(CLAUSE_END, one)) or _after(
            _OR, said, one
        ) in starts
        opens = not whole and said.follows(_OPENS, one) and said.precedes(_STANDS_ALONE, one)
        is_within = _after(_WITHIN, said, one) in whole  # "Agra, India" does not contradict `India`.
        if is_hedge or opens or (not is_within and _is_offered(said, one, question, is_name)):
            yield one


def _after(pattern: re.Pattern[str], said: Statements, one: Mention) -> int | None:
    found = pattern.match(said.text, one.end)
    return found.end() if found else None


def _is_offered(said: Statements, one: Mention, question: str, is_name: bool) -> bool:
    if not said.precedes(CLAUSE_END, one):
        return is_name and answers(said, one, question)
    return said.follows(_PUT_FORWARD, one) or (said.follows(_AFTER_IS, one) and answers(said, one, question))
