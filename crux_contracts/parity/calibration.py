"""A threshold from known-good and known-bad records.

It is put as close to the good records as the margin allows, and not half-way to the bad ones: the next
damage may be far subtler than any that was tried.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from crux_contracts.judge.comparison import Comparison
from crux_contracts.parity.thresholds import Separation, Spread

Metric = Literal["cosine", "kl"]

LIMIT_KEYS: dict[Metric, str] = {"cosine": "min_cosine", "kl": "max_mean_kl"}
MIN_REPEATS = 5
MIN_MARGIN = 0.01
_PLACES = 6


class Proposal(NamedTuple):
    limit: float
    separation: Separation


def propose(metric: Metric, good: Sequence[Comparison], bad: Sequence[Comparison]) -> Proposal | str:
    """The limit that parts the records, or why there is none.

    A bad record with a void position fails at any limit, so it counts as a repeat and bounds nothing.
    """
    if min(len(good), len(bad)) < MIN_REPEATS:
        return f"there are {len(good)} good and {len(bad)} bad records, and each side needs {MIN_REPEATS}"
    if void := next((record for record in good if record.has_void), None):
        return f"{void.file} is given as good, yet it has a position with no cosine"
    bounding = [record for record in bad if not record.has_void]
    if not bounding:
        return "no bad record has figures at every position, so nothing shows that a limit can tell"
    goods, bads = _scores(metric, good), _scores(metric, bounding)
    if (len(goods), len(bads)) != (len(good), len(bounding)):
        return f"a record has no {metric} figure"
    return _between(metric, goods, bads, len(bad))


def _scores(metric: Metric, records: Sequence[Comparison]) -> list[float]:
    """Each record's figure, signed so that higher is better."""
    figures = [record.min_cosine if metric == "cosine" else record.mean_kl for record in records]
    return [round(_signed(metric, figure), _PLACES) for figure in figures if figure is not None]


def _signed(metric: Metric, figure: float) -> float:
    return figure if metric == "cosine" else 0.0 - figure


def _between(metric: Metric, goods: list[float], bads: list[float], bad_count: int) -> Proposal | str:
    floor, ceiling = min(goods), max(bads)
    gap = round(floor - ceiling, _PLACES)
    nearest = (
        f"the worst good record has {_signed(metric, floor)} and the best bad one {_signed(metric, ceiling)}"
    )
    if gap <= 0:
        return f"good and bad overlap: {nearest}"
    if gap < 2 * MIN_MARGIN:
        return f"there is no room for a margin of {MIN_MARGIN} on each side: {nearest}"
    limit = round(floor - min(max(MIN_MARGIN, max(goods) - floor), gap / 2), _PLACES)
    if metric == "cosine" and limit <= 0:
        return f"the good records are themselves no match for their reference: {nearest}"

    def side(count: int, scores: list[float], edge: float) -> Spread:
        spread, margin = round(max(scores) - min(scores), _PLACES), round(abs(edge - limit), _PLACES)
        return Spread(n=count, nearest=_signed(metric, edge), spread=spread, margin=margin)

    separation = Separation(good=side(len(goods), goods, floor), bad=side(bad_count, bads, ceiling))
    return Proposal(_signed(metric, limit), separation)
