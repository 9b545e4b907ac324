"""Where a reply gives the words of a target or of an option."""

import re
from collections.abc import Mapping

from crux_contracts.oracles.numerals import Numerals
from crux_contracts.oracles.statements import BOLD, Mention

IN_A_WORD = r"[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f]"  # Chinese puts no space around a word.

_NOT = r"(?:not|n't|non)[ -](?:an? )?"


def phrases_in(text: str, phrases: Mapping[str, str]) -> list[Mention]:
    """With their keys as values. The longest wins, so `dark red` is not also `red`."""
    keys = sorted((key for key in phrases if phrases[key].strip()), key=lambda key: -len(phrases[key]))
    places = re.finditer("|".join(f"({_pattern(phrases[key])})" for key in keys), text, re.I) if keys else ()
    found = [Mention(*one.span(), keys[(one.lastindex or 1) - 1]) for one in places]
    numerals = Numerals(text)
    return [one for one in found if numerals.stands_whole(one.start, one.end)]


def _pattern(phrase: str) -> str:
    """As whole words. `not spam` is also in "it isn't a spam"."""
    after = f"(?!{IN_A_WORD})" if re.match(IN_A_WORD, phrase[-1]) else ""
    before = f"(?<!{IN_A_WORD})" if re.match(IN_A_WORD, phrase) else ""
    if negation := re.match(rf"(?i){_NOT}(?=\w)", phrase):
        before, phrase = _NOT, phrase[negation.end() :]
    return before + rf"[\s{BOLD}]+".join(map(re.escape, phrase.split())) + after
