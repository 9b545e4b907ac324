"""What the judge says of one cell."""

from collections.abc import Mapping
from typing import NamedTuple

from crux_contracts.model.receipt import CellVerdict


class Standing(NamedTuple):
    """One engine in one cell.

    `measured` is false when nothing was learnt about the engine (not run, out of time, no sandbox), so a
    retry is fair. A crash, a degenerate reply or the wrong device is measured, and is no answer.
    """

    measured: bool
    answered: bool
    correct: bool
    why: str | None = None


class Judgement(NamedTuple):
    """`reasons` say why a cell is not GREEN; `remarks` are reported and decide nothing."""

    verdict: CellVerdict
    subject: Standing
    comparators: Mapping[str, Standing]
    reasons: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
