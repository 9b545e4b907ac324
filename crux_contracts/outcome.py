"""How one engine did in one cell. Checks and oracles give their verdicts in these terms."""

from typing import Literal, NamedTuple

Obstacle = Literal["refused", "cannot-tell", "set-up"]


class Outcome(NamedTuple):
    """Use `RIGHT`, `wrong`, `no_answer` or `unmeasured` to make one.

    `measured` is false when nothing was learnt about the engine, so another attempt is fair. A crash, a
    degenerate reply or the wrong device is measured, and is no answer. `invalid_reason` marks a reply that
    came and is no answer: `degenerate`, or `cut-off` by its token budget.

    `notes` are further lines for the report. `unconfirmed` says that a right outcome differs from every
    comparator's. `obstacle` says why nothing was measured, and `exchange` which HTTP request shows it.
    """

    measured: bool
    answered: bool
    correct: bool
    why: str | None = None
    invalid_reason: str | None = None
    notes: tuple[str, ...] = ()
    unconfirmed: str | None = None
    obstacle: Obstacle | None = None
    exchange: int | None = None


RIGHT = Outcome(measured=True, answered=True, correct=True)


def wrong(why: str) -> Outcome:
    """The engine answered, and the answer is wrong."""
    return Outcome(True, True, False, why)


def no_answer(why: str, invalid_reason: str | None = None) -> Outcome:
    """The engine failed to answer."""
    return Outcome(True, False, False, why, invalid_reason)


def unmeasured(why: str, obstacle: Obstacle | None = None) -> Outcome:
    """Nothing is known. That is no failure of the engine, and no pass either."""
    return Outcome(False, False, False, why, obstacle=obstacle)
