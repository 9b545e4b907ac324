"""A parity record of our own: how close two engines' logits are at each position of one text."""

from typing import Literal

from pydantic import Field

from crux_contracts.model.base import Closed, Count, Filled, Name, Sha256


class Position(Closed):
    """`kl` is of the subject from the reference, in nats. A figure is null where the logits allow none."""

    position: Count
    token_id: Count
    cosine: float | None
    kl: float | None
    same_top1: bool


class MeasuredModel(Closed):
    file: Filled
    sha256: Sha256


class Side(Closed):
    engine: Name
    version: Filled


class ParityRecord(Closed):
    format: Literal["crux-parity-record/v1"] = Field(alias="schema")
    model: MeasuredModel
    host: Name
    subject: Side
    reference: Side
    tokens: Count
    positions: list[Position]
