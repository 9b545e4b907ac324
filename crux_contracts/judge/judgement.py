"""What the judge says of one cell."""

from collections.abc import Mapping
from typing import NamedTuple

from crux_contracts.model.receipt import CellVerdict


class Standing(NamedTuple):
    """One engine in one cell.

    `measured` is false when nothing was learnt about the engine (not run, out of time, no sandbox), so a
    retry is fair. A crash, a degenerate reply or the wrong device is measured, and is no answer.
    `spoiled` marks a reply that came and is no answer: `degenerate`, or `cut-off` by its token budget.
    """

    measured: bool
    answered: bool
    correct: bool
    why: str | None = None
    spoiled: str | None = None


RIGHT = Standing(measured=True, answered=True, correct=True)


def unmeasured(why: str) -> Standing:
    return Standing(False, False, False, why)


def no_answer(why: str, spoiled: str | None = None) -> Standing:
    return Standing(True, False, False, why, spoiled)


def wrong(why: str) -> Standing:
    return Standing(True, True, False, why)


class Judgement(NamedTuple):
    """`reasons` say why a cell is not GREEN; `remarks` are reported and decide nothing.

    `unconfirmed` is set where a cell is GREEN although every comparator that took part did otherwise.
    """

    verdict: CellVerdict
    subject: Standing
    comparators: Mapping[str, Standing]
    reasons: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    unconfirmed: str | None = None
