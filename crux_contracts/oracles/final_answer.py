import re
from collections.abc import Hashable, Sequence
from typing import Any, Self

from crux_contracts.oracles.contains import Contains
from crux_contracts.oracles.final_choice import (
    final_choice,
    final_word,
    names_a_letter,
    opposites_of,
    options_of,
)
from crux_contracts.oracles.final_number import final_number
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.oracles.numerals import as_number
from crux_contracts.oracles.statements import BOLD, BOX_END, DECLARES, Mention, marked
from crux_contracts.plugin import RIGHT, Filled, Observation, Oracle, Outcome, quoted, wrong

_LETTER = re.compile(r"\(?([A-Za-z])(?:[.)]|\)[.:]? (.+)|[.:] (.+))?")
_ENDING = re.compile(
    rf"{DECLARES}(?:([^{DECLARES}{BOX_END}]+){BOX_END}[^\n\d]*\n?[\s$.]*|\s*([^{DECLARES}{BOX_END}\n]+))\Z"
)
_WITH_A_UNIT = re.compile(r"(\S+)(?: (?!hundred|thousand|\w+illion)[a-z]+){1,2}")
_LAST_DECLARED = re.compile(
    rf"{DECLARES}(?!\s*(?:based|correct|right)\b)(?:([^{DECLARES}{BOX_END}]*){BOX_END}|([^{DECLARES}]*\w))"
)
_FORMULA = re.compile(r"[\\^+=(){}/]")


class FinalAnswer(Oracle):
    """The answer that the reply ends up with is `expect`, whatever it mentions on the way.

    `expect` is a number, the letter of an option, yes or no, true or false, or other text, which must appear
    as whole words. A reply that hedges between two numbers or options is wrong. Given the `question`, an
    option may be chosen by its text, and the question's own numbers are not taken for the answer. It is the
    default for a [dataset](datasets.md#how-a-reply-is-judged), which fills in both.
    """

    expect: Filled
    question: str = ""

    @classmethod
    def for_target(cls, target: str) -> dict[str, Any]:
        return {"expect": end_of_solution(target)}

    def for_question(self, question: str) -> Self:
        return self.but(question=question)

    def judge(self, reply: str, seen: Observation) -> Outcome:
        reply, expect, question = map(normalized, (reply, self.expect.strip(), self.question))
        options = options_of(question)
        letter = _letter_of(expect, options)
        number = as_number(options.get(letter or "", expect))
        if number is not None and not (letter and names_a_letter(reply, options)):
            return self._verdict(reply, final_number(reply, "" if options else question), number)
        if letter:
            return self._verdict(reply, final_choice(reply, question, options), letter)
        if words := opposites_of(expect.rstrip(".")):
            return self._verdict(reply, final_word(reply, words), expect.rstrip(".").lower())
        return _holds_text(reply, expect, seen)

    def expectation(self) -> str:
        return f"whose final answer is `{self.expect}`"

    def beside_answer(self, reply: str) -> str | None:
        number = as_number(self.expect)
        is_all = normalized(reply.strip().removesuffix(".")) == normalized(self.expect)
        return None if is_all or (number is not None and as_number(reply.strip()) == number) else reply

    def _verdict(self, reply: str, answers: Sequence[Mention], expected: Hashable) -> Outcome:
        if [one.value for one in answers] == [expected]:
            return RIGHT
        if not answers:
            return wrong(f"mismatch: {quoted(reply)} gives no answer")
        text = marked(reply)
        said = " or ".join(quoted(text[one.start : one.end].replace(BOLD, "")) for one in answers)
        return wrong(f"mismatch: the final answer is {said}, not {quoted(self.expect)}")


def end_of_solution(target: str) -> str:
    """The answer that ends a worked solution, such as `#### 12`. Any other target stays as it is."""
    found = _ENDING.search(marked(target).rstrip())
    answer = found and (found[1] or found[2]).replace(BOLD, "").strip().removesuffix(".").strip("$ ")
    if not answer:
        return target
    counted = _WITH_A_UNIT.fullmatch(answer)
    return counted[1] if counted and as_number(counted[1]) is not None else answer


def _letter_of(expect: str, options: dict[str, str]) -> str | None:
    """The option that is meant, by its letter or by its text. `C. S. Lewis` is no option."""
    by_text = {text.casefold(): letter for letter, text in options.items()}
    found = _LETTER.fullmatch(expect)
    letter = found and found[1].upper()
    if found and letter in options and (found[3] or "").rstrip(".") in ("", options[letter]):
        return letter
    if options:
        return by_text.get(expect.rstrip(".").casefold())
    return letter if found and not found[3] else None


def _holds_text(reply: str, expect: str, seen: Observation) -> Outcome:
    """Where the reply declares an answer, only that and what follows it count."""
    text, expect = (marked(one).replace(BOLD, "") for one in (reply, expect))
    for found in list(_LAST_DECLARED.finditer(text))[-1:]:
        text = found[1] or text[found.start() :]
        if found[1] and _FORMULA.search(expect + text):
            is_same = "".join(text.split()) == "".join(expect.split())
            return RIGHT if is_same else wrong(f"mismatch: the final answer is {quoted(text)}")
    text = re.sub(rf"(?i)(?:\bnot|n't) {re.escape(expect)}", "", text)
    words = Contains.model_construct(type="contains", any=[expect], whole_words=True, ignore_case=True)
    if expect.strip() and words.judge(text, seen).correct:
        return RIGHT
    return wrong(f"mismatch: the answer in {quoted(reply)} is not {quoted(expect)}")
