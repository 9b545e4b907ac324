"""Speed, memory and accuracy as text, for a terminal and for Markdown."""

from collections.abc import Callable, Iterator, Sequence

from crux_contracts.gate.figures import CellFigure
from crux_contracts.outcome import Figure, spelt
from crux_contracts.report.charts import ratio_scale

LEGEND = "o is the ratio and [ ] its interval; : is 1x, and | the limit"

_BAR = 25
_MOST_RELEASES = 6
_MOST_IN_BRIEF = 14


def bar(figure: Figure, place: Callable[[float], float]) -> str:
    if figure.ratio is None:
        return ""
    marks = ["."] * _BAR

    def at(ratio: float) -> int:
        return round(place(ratio) * (_BAR - 1))

    if figure.low and figure.high:
        marks[at(figure.low) : at(figure.high)] = "-" * (at(figure.high) - at(figure.low))
    for mark, ratio in zip("[]:|o", (figure.low, figure.high, 1, figure.limit, figure.ratio), strict=True):
        if ratio:
            marks[at(ratio)] = mark
    return "".join(marks)


def trends(one: CellFigure) -> Iterator[str]:
    if one.figure.curve:
        yield "by context: " + ", ".join(f"{spelt(at.value)} at {at.context}" for at in one.figure.curve)
    if len(one.releases) > 1:
        shown = one.releases[-_MOST_RELEASES:]
        yield "by release: " + ", ".join(f"{spelt(at.value)} in {at.version}" for at in shown)


def in_brief(figures: Sequence[CellFigure]) -> list[str]:
    more = len(figures) - _MOST_IN_BRIEF
    lines = [f"{one.place}: {one.figure}" for one in figures[:_MOST_IN_BRIEF]]
    return lines + [f"and {more} more figures, which `report` shows"] * (more > 0)


def in_full(figures: Sequence[CellFigure]) -> list[str]:
    place, lines, heading = ratio_scale(figures), [], None
    for one in sorted(figures, key=lambda one: one.place):
        if heading != one.place:
            lines.append(f"{(heading := one.place)}:")
        lines.append(f"  {bar(one.figure, place):<{_BAR}}  {one.figure}")
        lines += [f"{'':<{_BAR + 6}}{line}" for line in (*trends(one), *one.notes)]
    return lines + [LEGEND] * any(one.figure.ratio for one in figures)
