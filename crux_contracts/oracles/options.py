"""The options that a question offers, and which of them a target names."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from crux_contracts.oracles.question import FUNCTION_WORD

LETTERS, NUMBERS = tuple(ascii_uppercase), tuple("123456789")

_LABEL = re.compile(r"(?:(?<!\S)[(\[]?|[(\[])([A-Za-z1-9])(?:[)\]][.:]?\s*|[.:]\s+)")
_OPTION_END = re.compile(r"\n|[.?] +(?=[A-Z][a-z]*\b[ :])|[,;]? or\s*\Z")
_TARGET = re.compile(r"\(?([A-Za-z1-9])(?:[.)]|\)[.:]? (.+)|[.:] (.+))?")
_ASKS_FOR_A_NUMBER = re.compile(r"(?i)\bhow (?:many|much)\b")
_ITEM = rf"[\"']?(?!{FUNCTION_WORD})(?:not )?(?:[A-Z][\w-]*(?: [A-Z][\w-]*){{0,3}}|\w[\w-]*)[\"']?"
_SEPARATOR = r"(?:,? or |, |/)(?:an? |the )?"
_ALTERNATIVES = re.compile(rf"(?<![\w-]){_ITEM}(?:{_SEPARATOR}{_ITEM}){{1,20}}")
_SENTIMENTS = ("positive", "negative", "neutral")


def options_of(question: str) -> dict[str, str]:
    """By label, from the last list that runs A, B and so on, or else 1, 2. Empty if there is none."""
    return _listed(question, LETTERS) or _listed(question, NUMBERS)


def offered_for(target: str, question: str) -> dict[str, str]:
    """A numbered list may as well hold steps or facts, so it counts only where the target fits it."""
    options = options_of(question)
    if "1" not in options:
        return options
    has_digits = any(character.isdigit() for text in options.values() for character in text)
    is_a_count = target.isdigit() and target not in options.values()
    if is_a_count and (has_digits or _ASKS_FOR_A_NUMBER.search(question)):
        return {}
    return options if label_of(target, options) else {}


def label_of(target: str, options: Mapping[str, str]) -> str | None:
    """The option that is meant, by its label or by its text. `C. S. Lewis` is no option."""
    by_text = {text.casefold(): label for label, text in options.items()}.get(target.rstrip(".").casefold())
    found = _TARGET.fullmatch(target)
    if found is None or (by_text and target.isdigit()):
        return by_text
    label = found[1].upper()
    if label in options and (found[3] or "").rstrip(".") in ("", options[label]):
        return label
    return label if not options and label.isalpha() and not found[3] else by_text


def alternatives_to(target: str, question: str) -> list[str]:
    """Those that have no labels, as in "Is it spam or ham?"."""
    lists = [_items(found) for found in _ALTERNATIVES.finditer(question)]
    for first, *rest in (*filter(None, lists), _SENTIMENTS):
        # Nothing shows where the first starts: "Is the capital of France Paris or Lyon?"
        endings = [first.split(" ", at)[-1] for at in range(first.count(" ") + 1)]
        if target.casefold() in map(str.casefold, rest):
            return [one for one in (*endings, *rest) if one.casefold() != target.casefold()]
        if target.casefold() in map(str.casefold, endings):
            return rest
    return []


def _items(found: re.Match[str]) -> list[str]:
    """In "Who is taller, Tom or Ann?" the comma only opens the list."""
    items = [one.strip("\"'") for one in re.split(_SEPARATOR, found[0])]
    if found.string.endswith((": ", "(", "[", " as ", " into ", " it "), 0, found.start()):
        return items
    if " or " not in found[0] and "/" not in found[0]:
        return []
    return items[1:] if found[0].count(",") == 1 and len(items) > 2 else items


def _listed(question: str, labels: Sequence[str]) -> dict[str, str]:
    run: list[re.Match[str]] = []
    options: list[re.Match[str]] = []
    for found in _LABEL.finditer(question):
        label = found[1].upper()
        is_set_off = found[0][0] in "([" or question.endswith("\n", 0, found.start())
        if label.isdigit() and not (is_set_off or ")" in found[0]):
            continue
        if label == labels[len(run) % len(labels)]:
            run.append(found)
        elif label == labels[0] and is_set_off:
            run = [found]
        options = run if len(run) > 1 else options
    ends = [*(one.start() for one in options[1:]), len(question)]
    texts = (_OPTION_END.split(question[one.end() : end])[0] for one, end in zip(options, ends, strict=False))
    return {label: text.strip(" ,;.?") for label, text in zip(labels, texts, strict=False)}
