import re
from abc import abstractmethod
from typing import Literal

from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Filled
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.contains import Contains
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.outcome import RIGHT, Outcome, wrong

_TAG = re.compile(r"<(/?)answer>", re.IGNORECASE)
_INTEGER = re.compile(r"([+-]?)([0-9]+)")


class InAnswerTag(Oracle):
    """An oracle that reads only the last closed `<answer>` tag."""

    @abstractmethod
    def judge_tag(self, content: str) -> Outcome: ...

    def judge(self, reply: str, seen: Observation) -> Outcome:
        span = _last_tag(reply)
        return wrong(f"no_answer_tag: {quoted(reply)}") if span is None else self.judge_tag(reply[span])

    def beside_answer(self, reply: str) -> str | None:
        span = _last_tag(reply)
        return (
            reply[: span.start] + reply[span.stop :]
            if span and self.judge_tag(reply[span]).correct
            else reply
        )


class Answer(InAnswerTag):
    """The last `<answer>` tag holds `expect`.

    `normalize` is `casefold_strip` (letter case, spacing and final dots are ignored), `exact` or `int`.
    """

    expect: Filled
    normalize: Literal["exact", "casefold_strip", "int"] = "casefold_strip"

    def judge_tag(self, content: str) -> Outcome:
        value = self._normalized(content)
        if value is None:
            return wrong(f"answer_not_int: {quoted(content)}")
        if value == self._normalized(self.expect):
            return RIGHT
        return wrong(f"mismatch: {quoted(content)}, not {quoted(self.expect)}")

    def expectation(self) -> str:
        return f"whose <answer> tag holds `{self.expect}`"

    def weaker_than(self, old: Oracle) -> bool:
        if isinstance(old, Contains):
            return not (self.normalize == "exact" and self.expect in old.any and not (old.all or old.none))
        return not (
            isinstance(old, Answer)
            and self.expect == old.expect
            and self.min_turns >= old.min_turns
            and self.normalize in (old.normalize, "exact")
        )

    def _normalized(self, value: str) -> str | None:
        match self.normalize:
            case "exact":
                return normalized(value)
            case "casefold_strip":
                return normalized(" ".join(value.split()), ignore_case=True).rstrip(". ")
            case "int":
                number = _INTEGER.fullmatch(value.strip().replace(",", "").rstrip("."))
                if number is None:
                    return None
                digits = number[2].lstrip("0")  # as text, since int() refuses very long numbers
                return number[1].lstrip("+") + digits if digits else "0"


def _last_tag(reply: str) -> slice | None:
    span = opened = None
    for tag in _TAG.finditer(reply):
        if not tag[1]:
            opened = tag.end()
        elif opened is not None:
            span, opened = slice(opened, tag.start()), None
    return span
