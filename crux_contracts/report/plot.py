"""Cosine by position, laid out for the page's SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 520, 210
LEFT, RIGHT, TOP, BOTTOM = 62, 508, 12, 176


class Series(NamedTuple):
    """One cosine for each position, None where there is no valid one, and the least that passes."""

    name: str
    cosines: Sequence[float | None]
    threshold: float | None
    passed: bool
    summary: str
    source: str = ""


class Mark(NamedTuple):
    x: float
    y: float
    label: str


class Plot(NamedTuple):
    series: Series
    path: str
    threshold_y: float | None
    faults: list[Mark]
    x_ticks: list[Mark]
    y_ticks: list[Mark]


def plot(series: Series) -> Plot:
    """The scale runs from 1 to below both the worst cosine and the threshold. A gap is marked at the foot."""
    cosines = [value if value is not None and -1 <= value <= 1.001 else None for value in series.cosines]
    lowest = min(value for value in (*cosines, series.threshold, 0.9999) if value is not None)
    step = round_step((1 - lowest) / 4)
    steps = math.ceil((1 - lowest) / step + 0.25)
    last = max(len(cosines) - 1, 1)

    def x(position: int) -> float:
        return round(LEFT + 8 + (RIGHT - LEFT - 16) * position / last, 1)

    def y(cosine: float) -> float:
        return round(TOP + (BOTTOM - TOP) * max(1 - cosine, 0) / (steps * step), 1)

    path, faults = [], []
    for position, cosine in enumerate(cosines):
        if cosine is None:
            faults.append(Mark(x(position), BOTTOM, f"position {position}: no valid cosine"))
            continue
        joined = position > 0 and cosines[position - 1] is not None
        path.append(f"L{x(position)} {y(cosine)}" if joined else f"M{x(position)} {y(cosine)}h0")
        if series.threshold is not None and cosine < series.threshold:
            faults.append(Mark(x(position), y(cosine), f"position {position}: {cosine}"))
    digits = max(-math.floor(math.log10(step)), 0)
    levels = [1 - index * step for index in range(steps + 1)]
    return Plot(
        series,
        "".join(path),
        None if series.threshold is None else y(series.threshold),
        faults,
        [Mark(x(at), BOTTOM, str(at)) for at in range(0, last + 1, math.ceil(round_step(last / 8)))],
        [Mark(LEFT, y(level), f"{level:.{digits}f}") for level in levels],
    )


def round_step(least: float) -> float:
    """The smallest round number (1, 2 or 5 times a power of ten) that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
