"""What the judge says of one cell."""

from collections.abc import Mapping
from typing import NamedTuple

from crux_contracts.model.intended import IntendedChange
from crux_contracts.model.receipt import CellVerdict
from crux_contracts.outcome import Outcome


class Judgement(NamedTuple):
    """`reasons` say why a cell is not GREEN; `remarks` are reported and decide nothing.

    `unconfirmed` is set where a cell is GREEN although every comparator that took part did otherwise.
    Of a GREEN cell, `reply` is a hash of the subject's answer. `baseline` names the build that a check
    compared it with. Where `intended` changes from that were set aside, `before` is the verdict without them.
    A variant's cell `is_vacuous` if it is GREEN only because its case fails without the flags too.
    """

    verdict: CellVerdict
    subject: Outcome
    comparators: Mapping[str, Outcome]
    reasons: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    unconfirmed: str | None = None
    reply: int | None = None
    baseline: str | None = None
    intended: tuple[IntendedChange, ...] = ()
    before: CellVerdict | None = None
    is_vacuous: bool = False

    @property
    def stored_verdict(self) -> CellVerdict:
        """What a receipt says. Adding or removing an intended change must not make that false."""
        return self.before or self.verdict
