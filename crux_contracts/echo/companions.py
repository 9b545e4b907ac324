"""What a variant's server loads beside an echo model's own file: the wide shape of it, and its draft."""

from collections.abc import Mapping

import numpy as np

from crux_contracts.echo.model import EchoModel, Shape
from crux_contracts.echo.vocabulary import DIE, FIRST_FACE
from crux_contracts.echo.weights import WIDE

_WRONG_ONE_IN = 4


class WideModel(EchoModel):
    """The same tokens, delay and replies, from layers and heads that two GPUs can share."""

    def __init__(self, model: EchoModel) -> None:
        vars(self).update(vars(model))

    @property
    def shape(self) -> Shape:
        return WIDE


class DraftModel(EchoModel):
    """For one token in four it writes another, and its die has the odds in reverse."""

    def __init__(self, model: EchoModel) -> None:
        vars(self).update(vars(model))

    def tensors(self, size: int, partners: Mapping[int, int]) -> dict[str, np.ndarray]:
        faces = list(range(FIRST_FACE, FIRST_FACE + len(DIE)))
        wrong = [one for one in sorted(partners) if one % _WRONG_ONE_IN == 1 and one not in faces]
        found = super().tensors(size, partners)
        head = found["lm_head.weight"]
        head[wrong], head[faces] = head[np.roll(wrong, 1)], head[faces[::-1]]
        return found
