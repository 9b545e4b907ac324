"""Which of the options, words or names that a reply mentions is the one that it chooses."""

import re
from collections.abc import Collection, Sequence

from crux_contracts.oracles.question import key_words, restates
from crux_contracts.oracles.statements import BOLD, LEAD, MARKUP, REASON, Mention, Statements

CLAUSE_END = re.compile(rf"(?:(?!\n){MARKUP})*(?:[.,;:!\n]|\Z|[\u2014-] |{REASON})|[)\]{BOLD}]")

_ASSERTED = re.compile(
    r"(?i)(?:\A(?:\W?\w+:)?|\b(?:is|are|it's|be|choose|pick|select|say|go(?:ing)? with"
    r"|so|therefore|thus|hence)\b)"
    rf"{LEAD}\Z"
)
_ALONE = re.compile(rf"\n{MARKUP}*\Z")
_AFFIRMED = re.compile(
    rf"(?i)(?:[ )(:,*\u2014{BOLD}-]|\. (?=this|that|correct[.!])|is|seems|fits|would be|the"
    r"|this|that|most|my|final)*"
    r"(?:(?:correct|right|best|better)\b(?! \w+ (?:is|would))|(?<= )answer\b|[\u2713\u2714\u2705])"
)
_NEGATED = re.compile(
    rf"(?i)[ ):\u2014{BOLD}-]*(?:is|are|was|does|do|did|can|looks|seems)? ?"
    r"(?:not\b(?! only| just)|n't|no longer|tempting)([^.,;\n]*)"
)
_ASKS_FOR_THE_ODD_ONE = re.compile(r"(?i)\b(?:not|except|incorrect|false|least)\b|n't\b")
_PAST, _PRESENT = re.compile(r"\b(?:was|were|did)\b"), re.compile(r"(?i)\b(?:is|are)\b")
_COPULA = re.compile(r"\b(?:is|are|was|were)\b")


def chosen(said: Statements, question: str, listed: Collection[Mention] = ()) -> list[Mention]:
    """None if it gives no answer, and several if it hedges. Those `listed` only go through the options."""
    affirmed = [one for one in said.standing if said.precedes(_AFFIRMED, one)]
    offered = [one for one in _not_negated(said, question) if one not in listed]
    asserted = [
        one
        for one in offered
        if (said.follows(_ASSERTED, one) and said.precedes(CLAUSE_END, one))
        or (said.follows(_ALONE, one) and len(said.text.rstrip()) - one.end < 4)
    ]
    answering = [one for one in offered if answers(said, one, question)]
    concluded = filter(said.is_concluded, [*asserted, *answering])
    if decided := [*filter(said.is_declared, offered), *concluded]:
        return said.with_rivals(max(decided))
    if affirmed:
        return _one_of_each(affirmed)
    # "The capital is Paris. The main port is Nice." only goes on, where a second label is a new choice.
    if labels := [one for one in asserted if one.is_label]:
        return said.with_rivals(labels[-1])
    if answering:
        return _one_of_each([rival for one in _one_of_each(answering) for rival in said.with_rivals(one)])
    return said.with_rivals(asserted[0]) if asserted else _one_of_each(offered)


def answers(said: Statements, one: Mention, question: str) -> bool:
    """Whether its clause is the question with the gap filled, as "Paris is the capital" is."""
    rest = said.clause_around(one)
    if _PAST.search(rest) and _PRESENT.search(question) and not _PAST.search(question):
        return False
    return bool(_COPULA.search(rest) or len(key_words(rest)) > 1) and restates(rest, question)


def _not_negated(said: Statements, question: str) -> list[Mention]:
    """Paris is not chosen by "Paris is not large", and "Paris is not the capital" takes it back."""
    if _ASKS_FOR_THE_ODD_ONE.search(question):
        return said.standing
    kept: list[Mention] = []
    for one in said.standing:
        negated = _NEGATED.match(said.text, one.end, one.end + 80)
        if not negated or said.is_declared(one):
            kept.append(one)
        elif restates(negated[1], question):
            kept = [other for other in kept if other.value != one.value]
    return kept


def _one_of_each(mentions: Sequence[Mention]) -> list[Mention]:
    return list({one.value: one for one in mentions}.values())
