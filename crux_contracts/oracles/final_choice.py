"""The options of a multiple-choice question, and which of them a reply chooses."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from crux_contracts.oracles.statements import (
    BOLD,
    DECLARES,
    LEAD,
    MARKUP,
    REASON,
    Mention,
    Statements,
    marked,
)

_OPTION = re.compile(r"(?:(?<!\S)[(\[]?|[(\[])([A-Za-z])(?:[)\]][.:]?\s*|[.:]\s+)")
_OPTION_END = re.compile(r"\n|[.?] +(?=[A-Z][a-z]*\b[ :])|[,;]? or\s*\Z")
_IN_A_WORD = r"[0-9A-Za-z\u00c0-\u052f]"  # Chinese puts no space around a letter.
_LETTER = re.compile(
    rf"(?<!{_IN_A_WORD})(?<![\u00b0\\])(?<!\w['\u2019.-])[A-Za-z](?!{_IN_A_WORD}|['\u2019.-]\w|[+#])"
)
_VERB = r"(?:is|was|seems|looks|fits|would|might|could|and|or|but|because|since)\b"
_WORDS = {
    "A": re.compile(rf" +(?!{_VERB})[\w{BOLD}\"$]"),
    "I": re.compile(r" +(?!is\b|because\b|or\b|and\b)\w"),
}
_IN_A_SENTENCE = re.compile(rf"(?:[a-z,]|{DECLARES}) +\Z")
_NAMES_A_LETTER = re.compile(
    rf"(?i)(?:\A|\n|{DECLARES}|\b(?:is|it's|or|option|choice|choose|pick)\b|,){LEAD}\Z"
)
_CLAUSE_END = re.compile(rf"(?:(?!\n){MARKUP})*(?:[.,;:!\n]|\Z|[\u2013\u2014-] |{REASON})|[)\]{BOLD}]")
_BEFORE_ITS_TEXT = re.compile(rf"[ )\].:,(*\"{BOLD}\u2013\u2014-]{{1,6}}")
_NUMBERS_AN_ITEM = re.compile(rf"{BOLD}?[).:\]]{BOLD}? *\S")
_ASSERTED = re.compile(
    r"(?i)(?:\A|\b(?:is|are|it's|be|choose|pick|select|say|go(?:ing)? with|so|therefore|thus|hence)\b)"
    rf"{LEAD}\Z"
)
_ALONE = re.compile(rf"\n{MARKUP}*\Z")
_AFFIRMED = re.compile(
    rf"(?i)(?:[ )(:,*\u2013\u2014{BOLD}-]|\. (?=this|that|correct[.!])|is|seems|fits|would be|the"
    r"|this|that|most|my|final)*"
    r"(?:(?:correct|right|best|better)\b(?! \w+ (?:is|would))|(?<= )answer\b|[\u2713\u2714\u2705])"
)
_PASSED_OVER = re.compile(
    rf"(?i)[ ):\u2013\u2014{BOLD}-]*(?:is|are|does|do|can|looks|seems)? ?(?:not\b(?! only)|n't|tempting)"
)
_ASKS_FOR_THE_ODD_ONE = re.compile(r"(?i)\b(?:not|except|incorrect|false|least)\b|n't\b")
_MOST_LISTS = 20
_OPPOSITES = (("yes", "no"), ("true", "false"))
_NO_AS_IN_NO_WAY = rf"(?! +(?!{_VERB}|it\b|i\b)\w)"


def options_of(question: str) -> dict[str, str]:
    """By capital letter, from the last list that runs A, B and so on. Empty if there is none."""
    labels: list[re.Match[str]] = []
    options: list[re.Match[str]] = []
    for found in _OPTION.finditer(question):
        letter = found[1].upper()
        if letter == ascii_uppercase[len(labels) % 26]:
            labels.append(found)
        elif letter == "A" and (found[0][0] in "([" or question.endswith("\n", 0, found.start())):
            labels = [found]
        options = labels if len(labels) > 1 else options
    ends = [*(one.start() for one in options[1:]), len(question)]
    texts = (_OPTION_END.split(question[one.end() : end])[0] for one, end in zip(options, ends, strict=False))
    return {letter: text.strip(" ,;.?") for letter, text in zip(ascii_uppercase, texts, strict=False)}


def opposites_of(target: str) -> Sequence[str]:
    return next((pair for pair in _OPPOSITES if target.lower() in pair), ())


def names_a_letter(reply: str, options: Mapping[str, str]) -> bool:
    return bool(_letters(Statements(marked(reply), []), options))


def final_choice(reply: str, question: str, options: Mapping[str, str]) -> list[Mention]:
    """By letter: none if it gives no answer, and several if it hedges. Its `options` may be unknown."""
    whole = Statements(marked(reply), [])
    mentions = _joined(whole, _letters(whole, options), _texts(whole.text, options))
    items = _list_items(whole, mentions, 3 if len(options) > 2 else 2)
    if not _ASKS_FOR_THE_ODD_ONE.search(question):
        items |= {one for one in mentions if whole.precedes(_PASSED_OVER, one) and not whole.is_declared(one)}
    return _chosen(Statements(whole.text, mentions), items)


def final_word(reply: str, words: Sequence[str]) -> list[Mention]:
    """The same for yes and no, or true and false."""
    text = marked(reply)
    pattern = "|".join(rf"\b{word}\b" + _NO_AS_IN_NO_WAY * (word == "no") for word in words)
    mentions = [Mention(*found.span(), found[0].lower()) for found in re.finditer(f"(?i){pattern}", text)]
    return _chosen(Statements(text, mentions), set())


def _chosen(said: Statements, passed_over: set[Mention]) -> list[Mention]:
    affirmed = [one for one in said.standing if said.precedes(_AFFIRMED, one)]
    offered = [one for one in said.standing if one not in passed_over]
    declared = list(filter(said.is_declared, offered))
    asserted = [
        one
        for one in offered
        if (said.follows(_ASSERTED, one) and said.precedes(_CLAUSE_END, one))
        or (said.follows(_ALONE, one) and len(said.text.rstrip()) - one.end < 4)
    ]
    concluded = list(filter(said.is_concluded, asserted))
    if declared or concluded:
        return said.with_rivals(max([*declared, *concluded]))
    if affirmed:
        return _one_of_each(affirmed)
    if asserted:
        # "The capital is Paris. The main port is Nice." only goes on, where a second letter is a new choice.
        letters = [one for one in asserted if _LETTER.match(said.text, one.start)]
        return said.with_rivals(letters[-1] if letters else asserted[0])
    return _one_of_each(offered)


def _one_of_each(mentions: Sequence[Mention]) -> list[Mention]:
    return list({one.value: one for one in mentions}.values())


def _letters(said: Statements, options: Mapping[str, str]) -> list[Mention]:
    found = (Mention(*one.span(), one[0].upper()) for one in _LETTER.finditer(said.text))
    return [one for one in found if (not options or one.value in options) and _is_a_label(said, one)]


def _is_a_label(said: Statements, one: Mention) -> bool:
    """The article and the pronoun are not, and nor is a variable."""
    letter = said.text[one.start]
    if letter.islower():
        is_bracketed = said.text[one.start - 1 : one.end + 1] == f"({letter})"
        is_whole = said.precedes(_CLAUSE_END, one) or said.precedes(re.compile(f" {_VERB}"), one)
        return is_bracketed or (is_whole and said.follows(_NAMES_A_LETTER, one))
    if letter in _WORDS and said.precedes(_WORDS[letter], one):
        return letter == "A" and said.follows(_IN_A_SENTENCE, one) and not said.is_declared(one)
    return True


def _texts(text: str, options: Mapping[str, str]) -> list[Mention]:
    """Where the reply gives an option's own words. The longest wins, so `dark red` is not also `red`."""
    words = {letter: marked(one) for letter, one in options.items() if len(one) > 1 or one.isdigit()}
    by_length = sorted(words, key=lambda letter: -len(words[letter]))
    pattern = "|".join(f"(?P<{letter}>{re.escape(words[letter])})" for letter in by_length)
    places = re.finditer(rf"(?i)(?<![\w-])(?<!\d[.,])(?:{pattern})(?!\w|[.,]\d)", text) if words else ()
    return [Mention(*one.span(), one.lastgroup) for one in places]


def _joined(said: Statements, letters: Sequence[Mention], texts: Sequence[Mention]) -> list[Mention]:
    """`B) Paris` is one mention. With another option's text, it cannot be read."""
    joined: list[Mention] = []
    is_text = set(texts)
    for one in sorted([*letters, *texts], key=lambda one: (one.start, -one.end)):
        last = joined[-1] if joined else None
        if last and one.start < last.end:
            continue
        is_next = last and last.end - last.start == 1 and last not in is_text and one in is_text
        if last and is_next and _BEFORE_ITS_TEXT.fullmatch(said.text, last.end, one.start):
            is_same = one.value == last.value
            if is_same or said.precedes(_CLAUSE_END, one):
                joined[-1] = Mention(last.start, one.end, one.value if is_same else None)
                continue
        joined.append(one)
    return joined


def _list_items(said: Statements, mentions: Sequence[Mention], fewest: int) -> set[Mention]:
    """Those that only go through the options in order, with whatever is said on their lines."""
    runs: list[list[Mention]] = [[]]
    for one in mentions:
        letter = said.text[one.start].upper()
        if _NUMBERS_AN_ITEM.match(said.text, one.start + 1):
            if letter == "A":
                runs.append([one])
            elif letter == ascii_uppercase[len(runs[-1]) % 26]:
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
