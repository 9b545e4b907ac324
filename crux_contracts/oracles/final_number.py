"""Which of a reply's numbers is its answer."""

import re
from collections.abc import Collection, Hashable, Sequence
from itertools import groupby

from crux_contracts.oracles.numerals import numbers_in, spelt_numbers_in
from crux_contracts.oracles.statements import (
    BOLD,
    BOX_END,
    DECLARES,
    LEAD,
    REASON,
    Mention,
    Statements,
    marked,
)

_OPERATOR = (
    r"(?:[+\u00d7\u00f7]|(?<=[ \d)])[*x/\u2212-](?![^ \d$(])|times|plus|minus|(?:divided|multiplied) by)"
)
_UNIT = r"(?:%|(?:[ /][a-z]+){0,3}?)"
_AFTER_OPERATOR = re.compile(rf"\d{_UNIT}[ )]*{_OPERATOR}[ $(]*\Z")
_BEFORE_OPERATOR = re.compile(rf"{_UNIT}[ )]*{_OPERATOR}[ $(]*\.?\d")
_RESULT = re.compile(rf"(?:=|\bequals){LEAD}\Z")
_BEFORE_RESULT = re.compile(rf"[ )%]*(?:=|equals){LEAD}-?\.?\d")
_LABEL = re.compile(r"(?i)\b(?:step|part|case|question) \Z")
_LIST_NUMBER = re.compile(rf"(?m)^[ #{BOLD}]*(\d{{1,2}})[.)] +(?=\S)")
_IN_BRACKETS = rf"(?<=[\w%.{BOLD}{BOX_END}] )\([^()\n]*\)(?! ?[=*/+x-])"
_CLAUSE_END = rf", (?:so|and|but|the|she|he|they|it|we)\b|[.!?](?:\s|\Z)|\n|\Z|{DECLARES}"
_A_REASON = rf"(?:(?<=,) |(?<=\w)(?<!\band)(?<!\bbut) (?!as\b|given\b))(?!which){REASON}.*?(?={_CLAUSE_END})"
_ASIDES = re.compile(f"(?i){_IN_BRACKETS}|{_A_REASON}")
_CHECKING = re.compile(
    rf"(?i)[ (#{BOLD}]*(?:(?:to|let's|let me|we can) )?(?:double.)?(?:check|verif|note\b|confidence)"
)
_CIRCUMSTANCE = re.compile(
    r"(?i)\b(?:in|for|from|after|over|per|with|at|on|across|among|within|during|out of|leaving|including)"
    r"(?: (?:the|all|these|those|a|her|his|their))* \$?\Z"
)
_BOLD = re.compile(rf"{BOLD}[^{BOLD}\n]{{1,80}}(?<!:){BOLD}(?!:)")


def final_number(reply: str, question: str) -> list[Mention]:
    """None if it gives no answer, and several if it hedges. The question's own numbers are seldom it."""
    text, asked = marked(reply), marked(question)
    given = {value for _, value in (*numbers_in(asked), *spelt_numbers_in(asked))}
    said = Statements(text, _mentions(text))
    stated = _without_asides(said) or said.standing
    declared = [one for one in said.standing if said.is_declared(one) or _ends_declared_sum(said, one)]
    answer = _in_prose(said, stated, given) if stated else None
    # An explanation may follow a declared answer. Only a conclusion that brings a new number overrules it.
    if declared and not (
        answer and answer > declared[-1] and said.is_concluded(answer) and answer.value not in given
    ):
        answer = declared[-1]
    return said.with_rivals(answer) if answer else []


def _mentions(text: str) -> list[Mention]:
    """Without the operands of a sum, and the numbers of steps."""
    digits, words = (
        [Mention(span.start, span.stop, value) for span, value in found(text)]
        for found in (numbers_in, spelt_numbers_in)
    )
    said = Statements(text, [])
    listed = {found.start(1) for found in _LIST_NUMBER.finditer(text)}
    listed = listed if len(listed) > 1 else set()
    with_digits = set(map(said.sentence_of, digits))
    # Among digits, "the two numbers" is no answer.
    words = [
        one
        for one in words
        if said.is_declared(one)
        or not digits
        or (said.is_concluded(one) and said.sentence_of(one) not in with_digits and one.value != 1)
    ]
    return [
        one
        for one in sorted([*digits, *words])
        if not (one.start in listed or said.follows(_LABEL, one) or _is_operand(said, one))
    ]


def _is_operand(said: Statements, one: Mention) -> bool:
    if said.follows(_AFTER_OPERATOR, one) or said.precedes(_BEFORE_OPERATOR, one):
        return True
    return said.precedes(_BEFORE_RESULT, one) and not said.is_declared(one)


def _ends_declared_sum(said: Statements, one: Mention) -> bool:
    """As in "the answer is 3 x 4 = 12"."""
    _, declares, since = said.text[max(said.sentence_of(one), one.start - 80) : one.start].rpartition(
        DECLARES
    )
    return bool(declares and re.fullmatch(rf"[-+*/x\u00d7\u00f7 \d.,$()%]*=[ ${BOLD}]*", since))


def _without_asides(said: Statements) -> list[Mention]:
    """Reasons, brackets and checks support an answer that was given before them."""
    asides = {at for found in _ASIDES.finditer(said.text) for at in range(*found.span())}
    return [
        one
        for one in said.standing
        if one.start not in asides and not _CHECKING.match(said.text, said.sentence_of(one))
    ]


def _in_prose(said: Statements, mentions: Sequence[Mention], given: Collection[Hashable]) -> Mention:
    """The last sentence with a number decides, unless it only repeats the question after a plain answer."""
    sentences = [list(group) for _, group in groupby(mentions, said.sentence_of)]
    bold = {at for found in _BOLD.finditer(said.text) for at in range(*found.span())}

    def best(sentence: Sequence[Mention]) -> Mention:
        return max(
            sentence,
            key=lambda one: (
                one.start in bold,
                one.value not in given or said.follows(_RESULT, one),
                not said.follows(_CIRCUMSTANCE, one),
                one.start,
            ),
        )

    answers = list(map(best, sentences))
    plain = [one for one in answers if one.start in bold][-1:] or [
        one for one in answers[:1] if len(sentences[0]) == 1 and not said.follows(_RESULT, one)
    ]
    for early in plain:
        later = [one for one in answers if one > early]
        if early.value not in given and not any(
            one.value not in given or said.is_concluded(one) or said.follows(_RESULT, one) for one in later
        ):
            return early
    return answers[-1]
