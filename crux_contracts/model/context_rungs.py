"""`evidence/release/context-rungs.json`: the prompt sizes that a release is measured at."""

from typing import Literal

from pydantic import Field, field_validator

from crux_contracts.model.base import Filled, Positive, Text, Tolerant

CONSUMER_MAX = "consumer-max"
"""The rung that takes its size and its sources from the consumers."""

DECLARED = "declared"
"""The rung that stands for each model's own context length. It is never written in the file."""


class Consumer(Tolerant):
    """A downstream user. `basis` is `measured` or `plan`."""

    consumer: Filled
    max_prompt_tokens: Positive | None = None
    basis: Text | None = None
    source: Text | None = None


class ContextRung(Tolerant):
    id: Filled
    tokens: Positive | None = None
    long: bool = False
    derived_from: list[Text] = []

    @field_validator("id")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if name == DECLARED:
            raise ValueError(f"`{DECLARED}` is reserved for each model's own context length")
        return name


class ContextRungs(Tolerant):
    format: Literal["apr-release-context-rungs/v1"] = Field(alias="schema")
    consumers: list[Consumer] = []
    rungs: list[ContextRung]

    @field_validator("rungs")
    @classmethod
    def _have_distinct_ids(cls, rungs: list[ContextRung]) -> list[ContextRung]:
        seen = set()
        for rung in rungs:
            if rung.id in seen:
                raise ValueError(f"two rungs are named {rung.id}")
            seen.add(rung.id)
        return rungs
