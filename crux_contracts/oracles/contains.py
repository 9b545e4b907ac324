import re
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Filled
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.oracles.numerals import Numerals
from crux_contracts.outcome import RIGHT, Outcome, wrong

Texts = Annotated[list[Filled], Field(min_length=1)]

# Latin, Greek and Cyrillic. Scripts such as Chinese have no spaces to end a word.
_LETTER = r"[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f]"
_DIGIT = re.compile(r"\d")


class Contains(Oracle):
    """The reply holds one of the texts in `any`, each of those in `all`, and none of those in `none`.

    Give at least one of the three. Letter case counts, unless `ignore_case` is true. A number is not found
    inside another: `4` is not in `14`, `4.5`, `-4`, `4,000`, `1/4`, `4e3`, `4:30` or `4 million`, though it
    is in `4.0`, `- 4` and `3,4,5`. With `whole_words`, neither is a word: `no` is not in `know`.
    """

    any: Texts = []
    all: Texts = []
    none: Texts = []
    ignore_case: bool = False
    whole_words: bool = False

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.any or self.all or self.none):
            raise ValueError("`contains` needs `any`, `all` or `none`")
        return self

    @classmethod
    def for_target(cls, target: str) -> dict[str, Any]:
        return {"any": [target]}

    def judge(self, reply: str, seen: Observation) -> Outcome:
        said = normalized(reply, ignore_case=self.ignore_case)
        if self.any and not self._found(self.any, said):
            return wrong(f"mismatch: {quoted(reply)} holds none of {', '.join(map(quoted, self.any))}")
        if self.all and (found := self._found(self.all, said)) != self.all:
            missing = [text for text in self.all if text not in found]
            return wrong(f"mismatch: {quoted(reply)} lacks {', '.join(map(quoted, missing))}")
        if self.none and (banned := self._found(self.none, said)):
            return wrong(f"mismatch: {quoted(reply)} holds {', '.join(map(quoted, banned))}")
        return RIGHT

    def expectation(self) -> str:
        lists = (("holds", " or ", self.any), ("holds", " and ", self.all), ("lacks", " and ", self.none))
        parts = [f"{verb} {word.join(f'`{text}`' for text in texts)}" for verb, word, texts in lists if texts]
        return "that " + ", and ".join(parts) + ", in any letter case" * self.ignore_case

    def counterexample(self) -> str:
        return " ".join([super().counterexample(), *self.none])

    def weaker_than(self, old: Oracle) -> bool:
        if not isinstance(old, Contains):
            return True
        # Ignoring case finds more texts, which eases `any` and `all`, and tightens `none`.
        eased_texts = [*old.any, *old.all] if self.ignore_case else old.none
        if self.ignore_case != old.ignore_case and eased_texts:
            return True
        if self.whole_words != old.whole_words and (old.none if self.whole_words else [*old.any, *old.all]):
            return True
        if old.any and not (self.any and set(self.any) <= set(old.any)):
            return True
        return not (set(old.all) <= set(self.all) and set(old.none) <= set(self.none))

    def beside_answer(self, reply: str) -> str | None:
        said = normalized(reply.strip().removesuffix("."))
        return None if said in map(normalized, (*self.any, *self.all)) else reply

    def _found(self, texts: list[str], said: str) -> list[str]:
        found = []
        for text in texts:
            expected, places = _sought(text, self.ignore_case, self.whole_words)
            if expected in said and (places is None or _stands_whole(expected, places, said)):
                found.append(text)
        return found


_numerals = lru_cache(maxsize=16)(Numerals)


def _stands_whole(expected: str, places: re.Pattern[str], said: str) -> bool:
    if not _DIGIT.search(expected):
        return places.search(said) is not None
    numerals, found = _numerals(said), places.finditer(said)
    return any(numerals.stands_whole(one.start(), one.start() + len(expected)) for one in found)


@lru_cache(maxsize=4096)
def _sought(text: str, ignore_case: bool, as_words: bool) -> tuple[str, re.Pattern[str] | None]:
    """The text in normal form and, unless any place will do, a pattern for those that may.

    That matches where the text starts, so that places which overlap are all found.
    """
    expected = normalized(text, ignore_case=ignore_case)
    before = f"(?<!{_LETTER})" if as_words and re.match(_LETTER, expected[0]) else ""
    after = f"(?!{_LETTER})" if as_words and re.match(_LETTER, expected[-1]) else ""
    before += r"(?<!\d)" if expected[0].isdigit() else ""
    if not (before or after or _DIGIT.search(expected)):
        return expected, None
    return expected, re.compile(f"{before}(?={re.escape(expected)}{after})")
