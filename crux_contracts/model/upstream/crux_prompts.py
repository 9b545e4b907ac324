"""Upstream's prompt sets. The fields decide how a prompt is judged, whichever version the set claims."""

from typing import Annotated, Literal

from pydantic import Field

from crux_contracts.model.base import Filled, Positive, Text, Tolerant
from crux_contracts.model.oracle import Oracle, make_oracle


class AnswerOracle(Tolerant):
    type: Literal["answer", "state_recall"]
    expect: Filled | int
    normalize: Literal["exact", "casefold_strip", "int"] = "casefold_strip"

    def ours(self) -> Oracle:
        return make_oracle(self.type, expect=str(self.expect), normalize=self.normalize)


class StructureOracle(Tolerant):
    type: Literal["structure"]
    lines: Annotated[list[Filled | int], Field(min_length=1)]

    def ours(self) -> Oracle:
        return make_oracle(self.type, lines=[str(line) for line in self.lines])


class CodeOracle(Tolerant):
    type: Literal["code_tests"]
    entry: Filled
    tests: Filled
    lang: Literal["python"] = "python"
    timeout_s: Positive = 10

    def ours(self) -> Oracle:
        return make_oracle(self.type, entry=self.entry, tests=self.tests, timeout_s=self.timeout_s)


class Expecting(Tolerant):
    """How a right answer is known, as a prompt and a receipt's cell both state it."""

    oracle: Annotated[AnswerOracle | StructureOracle | CodeOracle, Field(discriminator="type")] | None = None
    expect_any: list[Filled] | None = None

    def our_oracle(self) -> Oracle | None:
        if self.oracle:
            return self.oracle.ours()
        return make_oracle("contains", any=self.expect_any) if self.expect_any else None


class Turn(Tolerant):
    role: Filled
    content: Text


class CruxPrompt(Expecting):
    id: Filled
    messages: Annotated[list[Turn], Field(min_length=1)]
    control: bool = False
    negative: Text | None = None

    @property
    def asked(self) -> list[str]:
        return [turn.content for turn in self.messages if turn.role == "user"]


class CruxPrompts(Tolerant):
    format: Literal["crux-inference-prompts/v1", "crux-inference-prompts/v2"] = Field(
        "crux-inference-prompts/v1", alias="schema"
    )
    prompts: list[CruxPrompt]
