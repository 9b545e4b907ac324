"""`evidence/models/supported.yaml`: the models that the shipped documents name, and where."""

from typing import Annotated, Literal

from pydantic import Field

from crux_contracts.model.base import Count, Filled, Text, Tolerant

MAX_CITATIONS = 12
"""An entry lists this many of its citations at most, and counts them all."""

Citation = Annotated[str, Field(pattern=r"^.+:[1-9][0-9]*$")]


class SupportedModel(Tolerant):
    """A citation is `path:line`."""

    name: Filled
    family: Text | None = None
    size: Text | None = None
    cited_by_count: Count = 0
    cited_by: list[Citation] = []

    @property
    def cited_files(self) -> list[str]:
        return [citation.rpartition(":")[0] for citation in self.cited_by]


class Supported(Tolerant):
    format: Literal["apr-supported-models/v1"] = Field(alias="schema")
    models: list[SupportedModel]
