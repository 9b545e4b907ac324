"""How one engine did in one cell. Checks and oracles give their verdicts in these terms."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Obstacle = Literal["refused", "not-applicable", "cannot-tell", "noisy", "set-up"]
HARMLESS = ("refused", "not-applicable")
"""Each has a proved cause that is no fault of the server."""


class Point(NamedTuple):
    """Tokens a second at one context length."""

    context: int
    value: float
    baseline: float | None


class Figure(NamedTuple):
    """What a cell measured. A `ratio` above 1 is worse than the baseline, and `limit` is the most it may be.

    `low` and `high` are the ends of the ratio's interval, which rests on that many `samples`.
    """

    label: str
    unit: str
    value: float
    baseline: float | None = None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    samples: int | None = None
    curve: Sequence[Point] = ()

    @property
    def amounts(self) -> str:
        unit, again = ("%", "%") if self.unit == "%" else (f" {self.unit}", "")
        against = "" if self.baseline is None else f" against {spelt(self.baseline)}{again}"
        return f"{spelt(self.value)}{unit}{against}"

    @property
    def spelt_ratio(self) -> str:
        ends = f" ({self.low:.2f} to {self.high:.2f})" if self.low and self.high else ""
        return "" if self.ratio is None else f"{self.ratio:.2f}x{ends}"

    def __str__(self) -> str:
        ratio = self.spelt_ratio and self.spelt_ratio + (
            f" the time in {self.samples} pairs" if self.samples else ""
        )
        rows = f"{self.samples} rows" if self.unit == "%" else ""
        return ", ".join(filter(None, (self.label, self.amounts, ratio, rows)))


def spelt(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{round(value, 4):.3g}"


class BaselineChange(NamedTuple):
    """One difference from the baseline. It is this `failure`, unless an intended change names `what`.

    `what` is the same in every run that shows the same difference. One that has a `size` is accepted up to
    that, plus the `noise` by which the next run may differ. `had` is what the baseline showed, for a
    difference that could be made a second time.
    """

    what: str
    failure: "Outcome"
    size: float | None = None
    noise: float = 0
    had: str | None = None


class Outcome(NamedTuple):
    """Use `RIGHT`, `wrong`, `no_answer` or `unmeasured` to make one.

    `measured` is false when nothing was learnt about the engine, so another attempt is fair. A crash, a
    degenerate reply or the wrong device is measured, and is no answer. `invalid_reason` marks a reply that
    came and is no answer: `degenerate`, or `cut-off` by its token budget.

    `notes` are further lines for the report. `unconfirmed` says that a right outcome differs from every
    comparator's. `obstacle` says why nothing was measured, and `exchange` which HTTP request shows it. Where
    `why` sums up several `faults`, a known failure must cover each. `dictated` is what an echo model wrote.
    `contrast` is the text that was expected and the one that came, for a report to compare.

    A failed comparison lists all of its `changes`, and has the outcome that it would have `otherwise`. Of
    those changes, `spare` may be left without a reason.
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
    figure: Figure | None = None
    faults: tuple[str, ...] = ()
    dictated: str | None = None
    contrast: tuple[str, str] | None = None
    changes: tuple[BaselineChange, ...] = ()
    otherwise: "Outcome | None" = None
    spare: int = 0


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


def changed(changes: Sequence[BaselineChange], otherwise: Outcome) -> Outcome:
    """The failure of the first difference from the baseline, if there is one."""
    return changes[0].failure._replace(changes=tuple(changes), otherwise=otherwise) if changes else otherwise


class Settled(Exception):
    """A response has already decided the case, so the rest of it does not run."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.why)
        self.outcome = outcome
