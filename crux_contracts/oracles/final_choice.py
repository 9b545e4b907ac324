"""Which option of a multiple-choice question a reply chooses."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from crux_contracts.oracles.choosing import CLAUSE_END, chosen
from crux_contracts.oracles.options import LETTERS, NUMBERS
from crux_contracts.oracles.other_answers import other_answers
from crux_contracts.oracles.phrases import IN_A_WORD, phrases_in
from crux_contracts.oracles.statements import BOLD, DECLARES, LEAD, Mention, Statements, marked

_LABEL = re.compile(rf"(?<!{IN_A_WORD})(?<![\u00b0\\])(?<!\w['.-])[A-Za-z1-9](?!{IN_A_WORD}|['.-]\w|[+#])")
_VERB = r"(?:is|was|seems|looks|fits|would|might|could|and|or|but|because|since)\b"
_WORDS = {
    "A": re.compile(rf" +(?!{_VERB})[\w{BOLD}\"$]"),
    "I": re.compile(r" +(?!is\b|because\b|or\b|and\b)\w"),
}
_IN_A_SENTENCE = re.compile(rf"(?:[a-z,]|{DECLARES}) +\Z")
_NAMES_A_LABEL = re.compile(
    rf"(?i)(?:\A|\n|{DECLARES}|\b(?:is|it's|or|option|choice|choose|pick)\b|,){LEAD}\Z"
)
_BEFORE_ITS_TEXT = re.compile(rf"[ )\].:,(*\"{BOLD}\u2014-]{{1,6}}")
_NUMBERS_AN_ITEM = re.compile(rf"{BOLD}?[).:\]]{BOLD}? *\S")
_AFTER_OPTION = re.compile(r"(?i)\b(?:option|choice) \Z")
_OPENS = re.compile(rf"\A[\s(\[{BOLD}]*\Z")
_AFTER_AN_ARTICLE = re.compile(r"\b(?:an?|very) \Z")
_MOST_LISTS = 20


def names_a_label(reply: str, options: Mapping[str, str]) -> bool:
    return bool(_labels(Statements(marked(reply), []), options))


def final_choice(reply: str, question: str, options: Mapping[str, str]) -> list[Mention]:
    """By label: none if it gives no answer, and several if it hedges. Its `options` may be unknown."""
    whole = Statements(marked(reply), [])
    mentions = _joined(whole, _labels(whole, options), _texts(whole, options))
    listed = _list_items(whole, mentions, NUMBERS if "1" in options else LETTERS, 2 + (len(options) > 2))
    if mentions and options and all(text.istitle() for text in options.values()):
        mentions = sorted([*mentions, *other_answers(whole, mentions, question, " ".join(options.values()))])
    return chosen(Statements(whole.text, mentions), question, listed)


def _labels(said: Statements, options: Mapping[str, str]) -> list[Mention]:
    found = (Mention(*one.span(), one[0].upper(), is_label=True) for one in _LABEL.finditer(said.text))
    return [one for one in found if _is_a_label(said, one, options)]


def _is_a_label(said: Statements, one: Mention, options: Mapping[str, str]) -> bool:
    """The article and the pronoun are not, and nor is a variable or a count."""
    label = said.text[one.start]
    if label.isdigit() != ("1" in options):
        return False
    if options and one.value not in options:  # A reply may choose one that is not there.
        is_put_first = said.is_declared(one) or said.follows(_OPENS, one)
        is_text = label in options.values()
        return is_put_first and not (label.islower() or is_text) and said.precedes(CLAUSE_END, one)
    if label.isdigit() and (said.text.startswith(")", one.end) or said.follows(_AFTER_OPTION, one)):
        return True
    if label.isdigit() and any(text[:1].isdigit() for text in options.values()):
        return False
    if not label.isupper():
        is_bracketed = said.text[one.start - 1 : one.end + 1] == f"({label})"
        is_whole = said.precedes(CLAUSE_END, one) or said.precedes(re.compile(f" {_VERB}"), one)
        return is_bracketed or (is_whole and said.follows(_NAMES_A_LABEL, one))
    if label in _WORDS and said.precedes(_WORDS[label], one):
        return label == "A" and said.follows(_IN_A_SENTENCE, one) and not said.is_declared(one)
    return True


def _texts(said: Statements, options: Mapping[str, str]) -> list[Mention]:
    """Beside an option's exact words, "a nice city" is not `Nice`."""
    words = {label: marked(one) for label, one in options.items() if len(one) > 1 or one.isdigit()}
    found = phrases_in(said.text, words)
    exact = {one for one in found if said.text[one.start : one.end] in words.values()}
    return [
        one
        for one in found
        if one in exact
        or not exact
        or not said.follows(_AFTER_AN_ARTICLE, one)
        or said.precedes(CLAUSE_END, one)
    ]


def _joined(said: Statements, labels: Sequence[Mention], texts: Sequence[Mention]) -> list[Mention]:
    """`B) Paris` is one mention. With another option's text, it cannot be read."""
    joined: list[Mention] = []
    for one in sorted([*labels, *texts], key=lambda one: (one.start, -one.end)):
        last = joined[-1] if joined else None
        if last and one.start < last.end:
            continue
        is_next = last and last.end - last.start == 1 and last.is_label and not one.is_label
        if last and is_next and _BEFORE_ITS_TEXT.fullmatch(said.text, last.end, one.start):
            is_same = one.value == last.value
            if is_same or said.precedes(CLAUSE_END, one):
                joined[-1] = Mention(last.start, one.end, one.value if is_same else None, is_label=True)
                continue
        joined.append(one)
    return joined


def _list_items(
    said: Statements, mentions: Sequence[Mention], labels: Sequence[str], fewest: int
) -> set[Mention]:
    """Those that only go through the options in order, with whatever is said on their lines."""
    runs: list[list[Mention]] = [[]]
    for one in mentions:
        label = said.text[one.start].upper()
        if _NUMBERS_AN_ITEM.match(said.text, one.start + 1):
            if label == labels[0]:
                runs.append([one])
            elif label == labels[len(runs[-1]) % len(labels)]:
                runs[-1].append(one)
    items: set[Mention] = set()
    for run in [run for run in runs if len(run) >= fewest][-_MOST_LISTS:]:
        is_the_answer = said.is_declared(run[0]) and re.search(
            r"\w\.\s|\n\n", said.text[run[0].start + 1 : run[1].start]
        )
        start = bisect_left(mentions, run[bool(is_the_answer)])
        end = bisect_left(mentions, run[-1].end, key=said.sentence_of)
        items.update(mentions[start:end])
    return items
