"""Which of a reply's numbers is its answer."""

import re
from collections.abc import Sequence
from itertools import groupby

from crux_contracts.oracles.quantities import Asked, noun_after, quantities
from crux_contracts.oracles.question import FUNCTION_WORD, key_words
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

_RESULT = re.compile(rf"(?:=|\bequals){LEAD}\Z")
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
_NAMED = re.compile(r"(?:\w [A-Z][a-z]+|\b[A-Z]{2,}) \Z")
_A_YEAR = re.compile(r"(?<=\bin )(?:1[5-9]|20)\d\d(?=[.,]\D|\.?\Z)")
_ASKS_FOR_A_DIFFERENCE = re.compile(
    r"(?i)\b(?:more|less|than|differen\w+|how (?:much|many(?: \w+)?) \w+er)\b"
)
_COMPARES = re.compile(r"(?: [a-z]+)? (?:more|less|fewer)(?: [a-z]+)? than\b")
_ANOTHER_SUBJECT = re.compile(
    rf"(?:(?:\A|[.!] |\n)(?:An?|Most|Some|Other|(?=[A-Z][a-z]+s have))"
    r"|, and an?|,? (?:while|whereas)(?: an?)?) ?"
    rf"((?:(?!{FUNCTION_WORD})[A-Za-z]+ ){{1,2}})(?:has|have|would be) \Z"
)
_OUTCOME = re.compile(r"(?: [a-z]+)? (?:left|remain\w*|now|again|(?:at|in) the end)\b")
_HOLDS = re.compile(
    r"(?i)\b(?:(?:s?he|they|and)(?: now| still)? ha(?:s|ve)|(?:left|up) with"
    r"|leaving|leaves|then|back(?: \w+)? to)"
    rf" [${BOLD}]*\Z"
)
_FOR_EACH = re.compile(r"(?: [a-z]+){0,2} (?:each|every|per|apiece)\b")
_MOVES_ON = re.compile(r"(?i)\b(?:now|then|after|left|remain\w*|ends?|finally|again|back)\b")
_A_RATE = re.compile(r"(?i)\b(?:each|every|per|because|since)\b")
_UNFINISHED = re.compile(
    r"(?i)(?:=|\d [-+*/x])\s*\Z|\b(?:then|next|now)\b,? (?:\w+ ){0,3}"
    r"(?:double|triple|halve|add|subtract|multipl|divide)\w* (?:that|it|this)\b"
)


def final_number(reply: str, question: str, target: str) -> list[Mention]:
    """None if it gives no answer, and several if it hedges. The target tells only the unit."""
    text, asked = marked(reply), Asked(marked(question))
    said = Statements(text, quantities(text, asked, target))
    stated = _without_asides(said, asked) or said.standing
    declared = [one for one in said.standing if said.is_declared(one) or _ends_declared_sum(said, one)]
    answer = _in_prose(said, stated, asked) if stated else None
    # An explanation may follow a declared answer. Only a conclusion that brings news overrules it.
    if declared and not (
        answer and answer > declared[-1] and said.is_concluded(answer) and _is_news(said, answer, asked)
    ):
        answer = declared[-1]
    elif answer and _UNFINISHED.search(text, said.standing[-1].end):
        return []
    return said.with_rivals(answer) if answer else []


def _ends_declared_sum(said: Statements, one: Mention) -> bool:
    """As in "the answer is 3 x 4 = 12"."""
    _, declares, since = said.text[max(said.sentence_of(one), one.start - 80) : one.start].rpartition(
        DECLARES
    )
    return bool(declares and re.fullmatch(rf"[-+*/x\u00d7\u00f7 \d.,$()%]*=[ ${BOLD}]*", since))


def _without_asides(said: Statements, asked: Asked) -> list[Mention]:
    """Reasons, brackets, checks and comparisons support an answer that was given before them."""
    asides = {at for found in _ASIDES.finditer(said.text) for at in range(*found.span())}
    wants_a_difference = _ASKS_FOR_A_DIFFERENCE.search(asked.ask)
    return [
        one
        for one in said.standing
        if one.start not in asides
        and not _CHECKING.match(said.text, said.sentence_of(one))
        and (wants_a_difference or said.follows(_RESULT, one) or not said.precedes(_COMPARES, one))
        and not (asked.counted and _A_YEAR.match(said.text, one.start))
        and not _is_of_another_subject(said, one, asked)
    ]


def _is_of_another_subject(said: Statements, one: Mention, asked: Asked) -> bool:
    """As in "Insects have 6", where a spider was asked about."""
    found = _ANOTHER_SUBJECT.search(said.text, max(one.start - 60, 0), one.start)
    return bool(found and asked.words and not key_words(found[1]) <= asked.words)


def _is_news(said: Statements, one: Mention, asked: Asked) -> bool:
    """A number of the question is seldom the answer, unless it is newly said to be what is left."""
    if one.value not in asked.given:
        return True
    if said.follows(_HOLDS, one) and not said.precedes(_FOR_EACH, one):
        nouns = {
            noun_after(said.text, other) for other in said.standing[:20] if other.value not in asked.given
        }
        if nouns and noun_after(said.text, one) in {None, *nouns}:
            return True
    return said.precedes(_OUTCOME, one) and not any(
        given.value == one.value and _OUTCOME.match(asked.question, given.end) for given in asked.numbers
    )


def _in_prose(said: Statements, mentions: Sequence[Mention], asked: Asked) -> Mention:
    """The last sentence with a number decides, unless it only repeats the question after a plain answer."""
    sentences = [list(group) for _, group in groupby(mentions, said.sentence_of)]
    bold = {at for found in _BOLD.finditer(said.text) for at in range(*found.span())}

    def rank(one: Mention) -> tuple[bool, bool, int, int]:
        is_news = _is_news(said, one, asked) or said.follows(_RESULT, one)
        if said.follows(_NAMED, one) and not re.match(r" [a-z]+s\b|%", said.text[one.end : one.end + 20]):
            return one.start in bold, is_news, 0, one.start
        if said.follows(_CIRCUMSTANCE, one):
            return one.start in bold, is_news, 1, -one.start
        return one.start in bold, is_news, 2, one.start

    answers = [max(sentence, key=rank) for sentence in sentences]
    plain = [at for at, one in enumerate(answers) if one.start in bold][-1:]
    if not plain and len(sentences[0]) == 1 and not said.follows(_RESULT, answers[0]):
        plain = [0]
    for at in plain:
        if answers[at].value not in asked.given and all(
            _repeats(said, one, asked) for one in sentences[at + 1 :]
        ):
            return answers[at]
    return answers[-1]


def _repeats(said: Statements, sentence: Sequence[Mention], asked: Asked) -> bool:
    """Whether it gives facts of the question again, as "Each of the 3 boxes holds 4" does."""
    words = said.text[said.sentence_of(sentence[0]) : sentence[-1].end] + said.clause_around(sentence[-1])
    if _MOVES_ON.search(words) or any(
        _is_news(said, one, asked) or said.is_concluded(one) or said.follows(_RESULT, one) for one in sentence
    ):
        return False
    nouns = {noun_after(said.text, one) for one in sentence}
    return len(sentence) > 1 or bool(_A_RATE.search(words) or (nouns & asked.words) - asked.counted)
