from typing import Annotated

from pydantic import Field

from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Filled
from crux_contracts.oracles.answer import InAnswerTag
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.outcome import RIGHT, Outcome, wrong


class Structure(InAnswerTag):
    """The last `<answer>` tag holds these `lines`, in order. Blank lines and indentation are ignored."""

    lines: Annotated[list[Filled], Field(min_length=1)]

    def judge_tag(self, content: str) -> Outcome:
        lines = [line.strip() for line in normalized(content).splitlines() if line.strip()]
        expected = [normalized(line.strip()) for line in self.lines]
        if lines == expected:
            return RIGHT
        return wrong(f"mismatch: lines {quoted(', '.join(lines))}, not {quoted(', '.join(expected))}")

    def expectation(self) -> str:
        return "whose <answer> tag holds the lines " + ", ".join(f"`{line}`" for line in self.lines)
