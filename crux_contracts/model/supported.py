"""`evidence/models/supported.yaml`: the models that the shipped documents name, and where."""

import re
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

    def is_named_in(self, file: str) -> bool:
        """Whether a file's name holds this model's name, or else its family and its size."""
        parts = (self.family, self.size)
        return _holds(file, self.name) or all(part and _holds(file, part) for part in parts)


class Supported(Tolerant):
    format: Literal["apr-supported-models/v1"] = Field(alias="schema")
    models: list[SupportedModel]


def _holds(file: str, name: str) -> bool:
    """Whole words only: `7b` is not in `1.7b`, nor `qwen2` in `qwen2.5`. `llama3` is in `Llama-3`."""
    runs = re.findall(r"[^\W\d_]+|\d+(?:\.\d+)*", name.lower())
    words = "[-_. ]?".join(run.replace(".", "[._]") for run in runs)
    return bool(runs and re.search(rf"(?<![a-z0-9])(?<!\d\.){words}(?![a-z0-9]|\.\d)", file.lower()))
