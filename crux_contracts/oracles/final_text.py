"""The answer of a reply to a question that lists no options: yes or no, a name, or other text."""

import re

from crux_contracts.oracles.choosing import chosen
from crux_contracts.oracles.options import alternatives_to
from crux_contracts.oracles.other_answers import REMARK, other_answers
from crux_contracts.oracles.phrases import phrases_in
from crux_contracts.oracles.statements import BOLD, BOX_END, DECLARES, Mention, Statements, marked

TRUTHS = {"yes": True, "no": False, "true": True, "false": False}

_YES_OR_NO = re.compile(
    r"(?i)\b(?:(?P<true>yes)|no"  # but not that of "no doubt"
    r"(?![ -]+(?!(?:is|and|or|but|because|since|it|i|the|an?|he|she|they|this|that)\b)\w))\b"
)
_TRUE_OR_FALSE = re.compile(r"(?i)(?:\bnot |n't |\bun)true\b|\bfalse\b|\b(?P<true>true)\b")
_FORMULA = re.compile(r"[\\^+=(){}/]")
_DECLARATION = re.compile(
    rf"{DECLARES}(?!\s*{REMARK})(?:([^{DECLARES}{BOX_END}]*){BOX_END}|([^{DECLARES}]*\w))"
)
_ONLY_A_LIST = re.compile(r"\s*(?:\w+(?:, ?|\n)){3,}\w+\W*")


def final_truth(reply: str, target: str) -> list[Mention]:
    """Yes stands for true, and no for false, in a reply that has neither word of the target's own pair."""
    text = marked(reply)
    pairs = (_YES_OR_NO, _TRUE_OR_FALSE) if target in ("yes", "no") else (_TRUE_OR_FALSE, _YES_OR_NO)
    words = list(pairs[0].finditer(text)) or pairs[1].finditer(text)
    return chosen(Statements(text, [Mention(*one.span(), bool(one["true"])) for one in words]), "")


def final_text(reply: str, question: str, target: str) -> list[Mention]:
    """The target's own mentions have it as their value."""
    text, words = marked(reply), marked(target).replace(BOLD, "")
    if _ONLY_A_LIST.fullmatch(text) and not re.search(r"[,\n]", words):
        return []
    alternatives = {one: one for one in alternatives_to(words, question)}
    known = phrases_in(text, alternatives | {target: words})
    for last in list(_DECLARATION.finditer(text))[-1:]:
        span = last.span(1 if last[1] else 2)
        if last[1] and _FORMULA.search(words + last[1]):
            return [Mention(*span, target if "".join(last[1].split()) == "".join(words.split()) else None)]
        known = [one for one in known if one.start >= last.start() and (last[2] or one.start < span[1])]
        if not known:
            return [Mention(*span, None)]
    others = other_answers(Statements(text, []), known, question, words) if known else ()
    return chosen(Statements(text, sorted([*known, *others])), question)
