"""A check whose cells are on tiny models, and not on those that `crux.yaml` selects."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from crux_contracts.model.base import Name
from crux_contracts.model.check import Case, Check, Target
from crux_contracts.model.tiny import Quant

DECODED_STEPS = 6
"""The tokens of a reference's reply that follow its first, and so come from the KV cache."""


class TinyCheck(Check):
    """It owes one cell for each host, family and type of `quants`. The runner sets each request's prompt."""

    families: list[Name] = []
    quants: Annotated[list[Quant], Field(min_length=1)] = ["F32"]

    @property
    def takes_model(self) -> bool:
        return False

    def cases(self, target: Target) -> Iterable[Case]:
        return []
