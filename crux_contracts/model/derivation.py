"""The `derive:` block of `crux.yaml`: the rules by which the manifests follow the product."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from crux_contracts.model.base import Closed, Filled, Name, Regex

# The defaults are aprender's, which has no `crux.yaml` to state them in.
_DEFAULT_SOURCES = [
    "README.md",
    "docs/BEATS.md",
    "book/src/**/*.md",
    "evidence/dogfood/*/*.json",
    "scripts/perf-matrix.yaml",
]
_DEFAULT_NAME = r"(?P<family>qwen\d(?:\.\d)?)(?:-coder|-instruct)?-(?P<size>\d+(?:\.\d)?b)(?:-instruct)?"


class ReasonRule(Closed):
    """Why the verbs that match have no counterpart in `engines`, or in any engine if that is left out.

    A verb matches if it is `foreign` as stated and its key fits one of the glob patterns in `keys`.
    """

    reason: Filled
    foreign: bool | None = None
    keys: Annotated[list[Filled], Field(min_length=1)] | None = None
    engines: Annotated[list[Name], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if self.foreign is None and self.keys is None:
            raise ValueError("a reason needs `foreign` or `keys`, to say which verbs it is for")
        return self


class Citations(Closed):
    """`sources` are glob patterns for the documents that cite models.

    `patterns` are regular expressions for a model's name, matched line by line whatever the case.
    Groups named `family` and `size` fill those fields.
    """

    sources: list[Filled] = _DEFAULT_SOURCES
    patterns: Annotated[list[Regex], Field(min_length=1)] = [_DEFAULT_NAME]


class Derivation(Closed):
    """The first of `reasons` that matches counts. `blocks` are glob patterns for Markdown files."""

    reasons: list[ReasonRule] = []
    supported: Citations = Field(default_factory=Citations)
    blocks: list[Filled] = ["README.md", "docs/**/*.md"]
