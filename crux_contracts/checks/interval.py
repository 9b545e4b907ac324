"""A 95% confidence interval for a median that stays valid however often it is looked at.

It inverts a sequential sign test. To show that the median is below some value, bet on each sample being
below it. If the median is not, the stakes are a supermartingale, and by Ville's inequality they ever grow
40-fold with a probability of at most 2.5%. Only the order of the samples' sizes counts, so no distribution
is assumed, and one stalled request weighs no more than any other.
"""

from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from statistics import median
from typing import NamedTuple

FEWEST_SAMPLES = 6
"""With fewer, the interval has no ends."""

_GROWTH = 40
# The share of the stake, and the chance of a win that it is bet on. The bold bet settles a clear case in six
# samples, and the careful ones settle a close case in the end. Fractions give every machine the same result.
_BETS = (
    (Fraction(85, 100), Fraction(95, 100)),
    (Fraction(12, 100), Fraction(75, 100)),
    (Fraction(3, 100), Fraction(58, 100)),
)


class Interval(NamedTuple):
    median: float
    low: float | None = None
    high: float | None = None

    def is_at_most(self, limit: float) -> bool | None:
        """None while the interval holds values on both sides of the limit."""
        if self.high is not None and self.high <= limit:
            return True
        return False if self.low is not None and self.low > limit else None


def median_interval(samples: Sequence[float]) -> Interval:
    ordered, wins = sorted(samples), _wins_needed(len(samples))
    if wins > len(ordered):
        return Interval(median(ordered))
    return Interval(median(ordered), ordered[-wins], ordered[wins - 1])


@cache
def _wins_needed(count: int) -> int:
    def is_enough(wins: int) -> bool:
        stakes = (share * (2 * p) ** wins * (2 - 2 * p) ** (count - wins) for share, p in _BETS)
        return sum(stakes) >= _GROWTH

    return bisect_left(range(count + 1), True, key=is_enough)
