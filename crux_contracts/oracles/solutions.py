"""The answer that ends a worked solution."""

import re

from crux_contracts.oracles.digressions import without_courtesies
from crux_contracts.oracles.numerals import as_number, numbers_in
from crux_contracts.oracles.statements import BOLD, BOX_END, CONCLUDES, DECLARES, marked

_WITH_A_UNIT = re.compile(r"(\S+)(?: (?!hundred|thousand|\w+illion|dozen)[a-z]+){1,2}")
_SENTENCE_END = re.compile(r"\.\s+(?=[A-Z])|\n")
_OPTION = re.compile(r"\([A-Z]\)")


def end_of_solution(target: str) -> str:
    """Such as `#### 12`. Any other target stays as it is."""
    text = marked(without_courtesies(target)).replace(BOLD, "").strip()
    _, declares, rest = text.rpartition(DECLARES)
    return (_declared(rest.strip()) if declares else _concluded(text)) or target


def _declared(rest: str) -> str | None:
    """Only a box, a number or an option shows where it ends, so other text must be all of the last line."""
    if BOX_END in rest:
        return _bare(rest.partition(BOX_END)[0])
    first = _bare(_SENTENCE_END.split(rest)[0])
    if as_number(first) is not None or _OPTION.fullmatch(first):
        return first
    return None if "\n" in rest else _bare(rest)


def _concluded(text: str) -> str | None:
    """As in "3 x 4 = 12. So he has 12 pens"."""
    *working, last = _SENTENCE_END.split(text)
    numbers = list(numbers_in(last.rpartition("=")[2]))
    if "=" in "".join(working) and CONCLUDES.match(last) and len(numbers) == 1:
        [(span, value)] = numbers
        return None if value is None else last.rpartition("=")[2][span.start : span.stop]
    return None


def _bare(answer: str) -> str:
    answer = answer.strip().removesuffix(".").strip("$ ")
    counted = _WITH_A_UNIT.fullmatch(answer)
    number = counted[1].rstrip("$") if counted else ""
    return number if as_number(number) is not None else answer
