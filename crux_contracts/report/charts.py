"""Speed, memory and accuracy, laid out for the page's SVG."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crux_contracts.gate.figures import CellFigure
from crux_contracts.outcome import spelt
from crux_contracts.report.plot import BOTTOM, LEFT, RIGHT, TOP, Mark, round_step

RATIO_WIDTH, RATIO_LEFT, RATIO_RIGHT, ROW = 1040, 250, 680, 30

_RATIO_TICKS = (0.1, 0.25, 0.5, 0.67, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 5, 10)
_TICK_GAP = 36
_MOST_RELEASES = 12
_LONGEST_LABEL = 12


class RatioRow(NamedTuple):
    """Positions are None for what the figure lacks."""

    of: CellFigure
    y: float
    ratio: float | None
    low: float | None
    high: float | None
    limit: float | None


class Line(NamedTuple):
    name: str
    path: str
    points: list[Mark]


class LineChart(NamedTuple):
    title: str
    unit: str
    lines: list[Line]
    x_ticks: list[Mark]
    y_ticks: list[Mark]


class Charts(NamedTuple):
    """Those of one model on one host."""

    title: str
    rows: list[RatioRow]
    ticks: list[Mark]
    lines: list[LineChart]


def charts(figures: Sequence[CellFigure]) -> list[Charts]:
    groups: dict[str, list[CellFigure]] = {}
    for one in figures:
        groups.setdefault(one.place, []).append(one)
    return [Charts(title, *_ratios(members), _line_charts(members)) for title, members in groups.items()]


def ratio_scale(figures: Sequence[CellFigure]) -> Callable[[float], float]:
    """From a ratio to a place between 0 and 1. Twice and half are equally far from 1."""
    ends = [getattr(one.figure, name) for one in figures for name in ("ratio", "low", "high", "limit")]
    least, most = min(0.8, *filter(None, ends), 1) / 1.05, max(1.25, *filter(None, ends), 1) * 1.05
    return lambda ratio: math.log(ratio / least) / math.log(most / least)


def _ratios(figures: Sequence[CellFigure]) -> tuple[list[RatioRow], list[Mark]]:
    place = ratio_scale(figures)

    def x(ratio: float | None) -> float | None:
        return round(RATIO_LEFT + (RATIO_RIGHT - RATIO_LEFT) * place(ratio), 1) if ratio else None

    rows = [
        RatioRow(one, ROW * (at + 0.5), *map(x, (it.ratio, it.low, it.high, it.limit)))
        for at, one in enumerate(figures)
        for it in [one.figure]
    ]
    ticks: list[Mark] = []
    for ratio in sorted(_RATIO_TICKS, key=lambda ratio: abs(math.log(ratio))):
        at = x(ratio) or 0
        if 0 <= place(ratio) <= 1 and all(abs(at - tick.x) >= _TICK_GAP for tick in ticks):
            ticks.append(Mark(at, ROW * len(rows), f"{ratio:g}x"))
    return rows, ticks if any(row.ratio for row in rows) else []


def _line_charts(figures: Sequence[CellFigure]) -> list[LineChart]:
    by_context = [
        _line_chart(
            "decoding, by tokens of context", one.figure.unit, [(str(at), now, was) for at, now, was in curve]
        )
        for one in figures
        if (curve := one.figure.curve)
    ]
    return by_context + [
        _line_chart(f"{one.figure.label}, by release", one.figure.unit, one.releases[-_MOST_RELEASES:])
        for one in figures
        if len(one.releases) > 1
    ]


def _line_chart(title: str, unit: str, points: Sequence[tuple[str, float, float | None]]) -> LineChart:
    """The scale starts at zero, so that a small change looks small."""
    highest = max(value for _, *values in points for value in values if value is not None) or 1
    step = round_step(highest / 4)
    steps = math.ceil(highest / step)
    xs = [round(LEFT + (RIGHT - LEFT) * (at + 0.5) / len(points), 1) for at in range(len(points))]

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (steps * step), 1)

    def line(name: str, values: Sequence[float | None]) -> Line:
        marks = [
            Mark(x, y(value), f"{name} at {point[0]}: {spelt(value)} {unit}")
            for x, point, value in zip(xs, points, values, strict=True)
            if value is not None
        ]
        return Line(name, "M" + "L".join(f"{mark.x} {mark.y}" for mark in marks), marks)

    lines = [line("baseline", [one[2] for one in points]), line("subject", [one[1] for one in points])]
    labels = [Mark(x, BOTTOM, point[0][-_LONGEST_LABEL:]) for x, point in zip(xs, points, strict=True)]
    return LineChart(
        title,
        unit,
        [one for one in lines if one.points],
        labels[:: -math.ceil(len(labels) / 6)],
        [Mark(LEFT, y(at * step), f"{at * step:g}") for at in range(steps + 1)],
    )
