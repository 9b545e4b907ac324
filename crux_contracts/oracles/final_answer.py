from collections.abc import Hashable, Sequence
from typing import Any, Self

from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Filled
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.digressions import on_topic
from crux_contracts.oracles.final_choice import final_choice, names_a_label
from crux_contracts.oracles.final_number import final_number
from crux_contracts.oracles.final_text import TRUTHS, final_text, final_truth
from crux_contracts.oracles.normal_form import as_typed, normalized
from crux_contracts.oracles.numerals import as_number
from crux_contracts.oracles.options import label_of, offered_for
from crux_contracts.oracles.solutions import end_of_solution
from crux_contracts.oracles.statements import BOLD, Mention, marked
from crux_contracts.outcome import RIGHT, Outcome, wrong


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
        expect, question = as_typed(self.expect).strip(), as_typed(self.question)
        reply = on_topic(as_typed(reply), question)
        options = offered_for(expect, question)
        label = label_of(expect, options)
        target = marked(options.get(label or "", expect))
        if (number := as_number(target)) is not None and not (label and names_a_label(reply, options)):
            return self._verdict(reply, final_number(reply, "" if options else question, target), number)
        if label:
            return self._verdict(reply, final_choice(reply, question, options), label)
        if (word := expect.rstrip(".").lower()) in TRUTHS:
            return self._verdict(reply, final_truth(reply, word), TRUTHS[word])
        return self._verdict(reply, final_text(reply, question, expect), expect)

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
