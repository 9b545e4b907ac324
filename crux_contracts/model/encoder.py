"""Models that embed or rerank, and what transformers makes of our texts with one."""

from typing import Annotated, Literal

from pydantic import Field

from crux_contracts.model.base import Closed, Count, Filled

EncoderTask = Literal["embed", "rerank"]
Pooling = Literal["mean", "cls", "last"]
Values = Annotated[list[float], Field(min_length=1)]

TINY_NAME = "crux-encoder-"
"""How the files of our tiny encoders start."""


class Expected(Closed):
    """`values` is the embedding of `text` at length 1, or the one logit of it as a document.

    `control` is that of the same model without its last layer. `one_segment` is that of a reranker which is
    not told where the query ends.
    """

    text: str
    ids: list[Count]
    values: Values
    control: Values
    one_segment: Values | None = None


class EncoderReference(Closed):
    """`models reference` writes it. `model` and `made_with` only say where it came from."""

    format: Literal["crux-encoder-reference/v1"] = Field(alias="schema")
    task: EncoderTask
    model: Filled
    made_with: Filled
    query: str | None = None
    results: Annotated[list[Expected], Field(min_length=1)]
